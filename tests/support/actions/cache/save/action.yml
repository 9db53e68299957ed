name: Stand-in for actions/cache/save
description: Copies a folder to the test's cache.

inputs:
  path: {description: As in the real action}
  key: {description: As in the real action}

runs:
  using: composite
  steps:
    - shell: bash
      env:
        PLACE: ${{ inputs.path }}
        KEY: ${{ inputs.key }}
      run: |
        mkdir -p "$STANDIN_CACHE"
        cp -R "$PLACE" "$STANDIN_CACHE/$KEY"
        echo save >> "$STANDIN_JOURNAL"
