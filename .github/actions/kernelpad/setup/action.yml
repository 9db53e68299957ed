name: Set up kernelpad
description: Puts kernelpad and kernelpad-runner on PATH, from the machine, a release, the cache or a build.

inputs:
  program:
    description: The program that the job needs. If it is on PATH already, nothing is fetched or built.
    default: kernelpad
  use-release:
    description: Whether to take the published binaries, if the source has any, in place of building it.
    default: "true"

runs:
  using: composite
  steps:
    - name: Look for kernelpad
      id: find
      shell: bash
      env:
        PROGRAM: ${{ inputs.program }}
      run: bash "$GITHUB_ACTION_PATH/setup.sh" find

    - name: Fetch its source
      if: steps.find.outputs.repository != ''
      uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
      with:
        repository: ${{ steps.find.outputs.repository }}
        ref: ${{ steps.find.outputs.ref }}
        path: .kernelpad-source
        persist-credentials: false

    - name: Install its release
      id: release
      if: steps.find.outputs.source != '' && inputs.use-release == 'true'
      shell: bash
      env:
        SOURCE: ${{ steps.find.outputs.source }}
        PUBLISHER: ${{ steps.find.outputs.publisher }}
      run: bash "$GITHUB_ACTION_PATH/release.sh"

    - name: Name the build
      id: build
      if: steps.find.outputs.source != '' && steps.release.outputs.installed != 'true'
      shell: bash
      env:
        SOURCE: ${{ steps.find.outputs.source }}
      run: bash "$GITHUB_ACTION_PATH/setup.sh" name

    - name: Restore the build
      id: cache
      if: steps.build.outputs.key != ''
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.build.outputs.folder }}
        key: ${{ steps.build.outputs.key }}

    - name: Install
      if: steps.build.outputs.key != ''
      shell: bash
      env:
        SOURCE: ${{ steps.find.outputs.source }}
        FOLDER: ${{ steps.build.outputs.folder }}
        RESTORED: ${{ steps.cache.outputs.cache-hit }}
      run: bash "$GITHUB_ACTION_PATH/setup.sh" install

    # Now, not at the job's end as actions/cache would: no submission has run yet, so none can have touched it.
    - name: Save the build
      if: steps.build.outputs.key != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.build.outputs.folder }}
        key: ${{ steps.build.outputs.key }}
