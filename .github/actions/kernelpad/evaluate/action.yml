name: Evaluate a kernelpad job
description: Runs the job in the workflow's `payload` input on this machine and uploads what came of it.

inputs:
  key:
    description: The secret KERNELPAD_KEY, which opens a sealed payload.
    default: ""
  records:
    description: Whether to upload the artifact benchmark-records.
    default: "false"
  profile-retention-days:
    description: How long to keep the artifacts profile-data and build-output.
    default: "1"
  use-release:
    description: Whether to take the published runner, if the source has one, in place of building it.
    default: "true"

runs:
  using: composite
  steps:
    - name: Get the runner
      uses: ./.github/actions/kernelpad/setup
      with:
        program: kernelpad-runner
        use-release: ${{ inputs.use-release }}

    # The runner reads the payload from the event file. In an expression it would be printed to the log.
    - name: Evaluate
      id: job
      shell: bash
      env:
        # For a payload too large to be an input. The sandbox passes no token on.
        GITHUB_TOKEN: ${{ github.token }}
        KERNELPAD_KEY: ${{ inputs.key }}
      run: exec bash "$GITHUB_ACTION_PATH/evaluate.sh" run

    - name: Write the records
      if: ${{ !cancelled() && steps.job.outputs.folder != '' && inputs.records == 'true' }}
      shell: bash
      env:
        JOB_FOLDER: ${{ steps.job.outputs.folder }}
        JOB_ID: ${{ job.check_run_id }}
      run: bash "$GITHUB_ACTION_PATH/evaluate.sh" records

    - name: Upload the records
      if: ${{ !cancelled() && steps.job.outputs.folder != '' && inputs.records == 'true' }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: benchmark-records
        path: ${{ steps.job.outputs.folder }}/records
        if-no-files-found: ignore
        overwrite: true

    - name: Upload the profile
      id: profile
      if: ${{ !cancelled() && steps.job.outputs.folder != '' }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: profile-data
        path: ${{ steps.job.outputs.folder }}/profile_data
        if-no-files-found: ignore
        overwrite: true
        retention-days: ${{ inputs.profile-retention-days }}

    - name: Upload the compiler's output
      if: ${{ !cancelled() && steps.job.outputs.folder != '' }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: build-output
        path: ${{ steps.job.outputs.folder }}/build_output
        if-no-files-found: ignore
        overwrite: true
        retention-days: ${{ inputs.profile-retention-days }}

    # The last upload: a launcher that sees it knows that the index is complete, and need not wait for the job's end.
    - name: Upload the result
      if: ${{ !cancelled() && steps.job.outputs.folder != '' }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.job.outputs.result-artifact || 'run-result' }}
        path: ${{ steps.job.outputs.folder }}/result.json
        if-no-files-found: error
        overwrite: true

    - name: Report
      if: ${{ !cancelled() && steps.job.outputs.folder != '' }}
      shell: bash
      env:
        JOB_FOLDER: ${{ steps.job.outputs.folder }}
        PROFILE_URL: ${{ steps.profile.outputs.artifact-url }}
      run: bash "$GITHUB_ACTION_PATH/evaluate.sh" report
