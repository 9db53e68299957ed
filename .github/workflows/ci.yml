name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: Build, test and lint
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read # For the checkout.
    steps:
      - name: Check out
        uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false

      - name: Restore the compiler cache
        uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ${{ runner.temp }}/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-

      - name: Get micromamba
        run: |
          "$CONDA/bin/conda" create --yes --quiet --override-channels --channel conda-forge \
            --prefix "$RUNNER_TEMP/micromamba" micromamba

      # The image is Debian 12 with Node.js. The sandbox's tests make namespaces, which a plain container may not.
      - name: Run .ci/run on Debian 12
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          docker run --rm --init --privileged --env CI=true --env CCACHE_DIR=/ccache \
            --volume "$RUNNER_TEMP/micromamba/bin/micromamba:/usr/local/bin/micromamba:ro" \
            --volume "$RUNNER_TEMP/ccache:/ccache" --volume "$PWD:/checkout:ro" \
            node:20-bookworm sh -c 'cp -R /checkout /kernelpad && /kernelpad/.ci/run'
