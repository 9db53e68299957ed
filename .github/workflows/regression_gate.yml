# An example of kernelpad in a repository's CI: it tests two kernels, times them in turn in one job, and turns red if
# the second is slower.
# Start it with candidate=examples/softmax-cpp/slow.cpp to see that.
name: Regression gate # zizmor: ignore[concurrency-limits] A concurrency group would cancel the runs that wait in it.

on:
  workflow_dispatch:
    inputs:
      task:
        description: The task
        type: string
        default: examples/softmax-cpp
      baseline:
        description: The kernel as it was
        type: string
        default: examples/softmax-cpp/submission.cpp
      candidate:
        description: The kernel as it would be
        type: string
        default: examples/softmax-cpp/submission.cpp
      against:
        description: The revision that has the baseline
        type: string
        default: HEAD
      threshold:
        description: By how many percent it may be slower
        type: string
        default: "10"

permissions: {}

jobs:
  gate:
    name: Compare
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      actions: write # To start, follow and cancel the run that measures.
      contents: read # For the checkout.
    steps:
      - name: Check out
        uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
          fetch-depth: 0

      - name: Set up kernelpad
        uses: ./.github/actions/kernelpad/setup

      - name: Measure both and compare
        uses: ./.github/actions/kernelpad/run
        with:
          task: ${{ inputs.task }}
          submission: ${{ inputs.candidate }}
          against: ${{ inputs.against }}
          base-submission: ${{ inputs.baseline }}
          threshold: ${{ inputs.threshold }}
          records: records

      - name: Keep the candidate's records
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: benchmark-records
          path: records
          if-no-files-found: ignore
