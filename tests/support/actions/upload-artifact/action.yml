name: Stand-in for actions/upload-artifact
description: Uploads one file or folder to act's artifact server, with the library that the real action uses.

inputs:
  name: {description: As in the real action}
  path: {description: One file or folder}
  if-no-files-found: {description: As in the real action, default: warn}
  retention-days: {description: As in the real action}
  overwrite: {description: Ignored}

outputs:
  artifact-url: {description: As in the real action}

runs:
  using: node20
  main: index.js
