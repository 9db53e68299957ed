name: Stand-in for actions/download-artifact
description: Unpacks one artifact from act's artifact server, with the library that the real action uses.

inputs:
  name: {description: As in the real action}
  path: {description: As in the real action}

runs:
  using: node20
  main: index.js
