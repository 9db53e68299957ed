name: Stand-in for actions/checkout
description: Copies another repository from a folder. act checks out the workflow's own repository by itself.

inputs:
  repository: {description: As in the real action}
  ref: {description: As in the real action}
  path: {description: As in the real action}
  persist-credentials: {description: Ignored}

runs:
  using: composite
  steps:
    - shell: bash
      env:
        WANTED: ${{ inputs.repository }}@${{ inputs.ref }}
        PLACE: ${{ inputs.path }}
      run: |
        cp -R "$STANDIN_REPOSITORIES/$WANTED" "$GITHUB_WORKSPACE/$PLACE"
        echo "checkout $WANTED" >> "$STANDIN_JOURNAL"
