# Publishes the packages for a tag that names the version in CMakeLists.txt.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release-${{ github.ref }}

jobs:
  # It restores no cache, which another workflow could have filled, and its token can publish nothing.
  package:
    name: Build and test the packages
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read # For the checkout.
    steps:
      - name: Check out
        uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false

      - name: Compare the tag with the version
        run: |
          if ! grep -qF "project(kernelpad VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt; then
            echo "::error::CMakeLists.txt does not give the version $GITHUB_REF_NAME"
            exit 1
          fi

      - name: Build and test
        uses: ./.github/actions/on-debian
        with:
          command: scripts/package --to /out && scripts/test

      - name: Hand the packages on
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: packages
          path: ${{ runner.temp }}/out
          if-no-files-found: error
          retention-days: 1

  publish:
    name: Publish
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # To create the release.
    steps:
      - name: Take the packages
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: packages
          path: packages

      # gh keeps the release a draft until it has every file.
      - name: Create the release
        working-directory: packages
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum --check --strict SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --title "kernelpad ${GITHUB_REF_NAME#v}" \
            --generate-notes -- *
