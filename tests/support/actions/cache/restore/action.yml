name: Stand-in for actions/cache/restore
description: Copies a folder from the test's cache.

inputs:
  path: {description: As in the real action}
  key: {description: As in the real action}

outputs:
  cache-hit:
    description: As in the real action
    value: ${{ steps.restore.outputs.hit }}

runs:
  using: composite
  steps:
    - id: restore
      shell: bash
      env:
        PLACE: ${{ inputs.path }}
        KEY: ${{ inputs.key }}
      run: |
        if [[ -d $STANDIN_CACHE/$KEY ]]; then
          cp -R "$STANDIN_CACHE/$KEY" "$PLACE"
          echo hit=true >> "$GITHUB_OUTPUT"
          echo restore >> "$STANDIN_JOURNAL"
        fi
