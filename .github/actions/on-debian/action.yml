name: Run on Debian 12
description: >-
  Runs a command in a copy of the checkout, in a container with Node.js and micromamba. The folders ccache and out of
  $RUNNER_TEMP are /ccache and /out there.

inputs:
  command:
    description: For sh.
    required: true

runs:
  using: composite
  steps:
    - name: Get micromamba
      shell: bash
      run: |
        "$CONDA/bin/conda" create --yes --quiet --override-channels --channel conda-forge \
          --prefix "$RUNNER_TEMP/micromamba" micromamba

    # The sandbox's tests make namespaces, which a plain container may not.
    - name: Run the command
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
      run: |
        sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        docker run --rm --init --privileged --env CI=true --env CCACHE_DIR=/ccache \
          --volume "$RUNNER_TEMP/micromamba/bin/micromamba:/usr/local/bin/micromamba:ro" \
          --volume "$RUNNER_TEMP/ccache:/ccache" --volume "$RUNNER_TEMP/out:/out" --volume "$PWD:/checkout:ro" \
          node:20-bookworm sh -c "cp -R /checkout /kernelpad && cd /kernelpad && $COMMAND"
