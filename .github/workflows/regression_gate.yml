# An example of kernelpad in a repository's CI: it measures two kernels and turns red if the second is slower.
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
      threshold:
        description: By how many percent it may be slower. Hosted CPUs differ far more than GPUs of one kind.
        type: string
        default: "100"

permissions: {}

jobs:
  gate:
    name: Compare
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      actions: write # To start, follow and cancel the runs that measure.
      contents: read # For the checkout.
    steps:
      - name: Check out
        uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false

      - name: Set up kernelpad
        uses: ./.github/actions/kernelpad/setup

      - name: Measure the baseline
        id: before
        uses: ./.github/actions/kernelpad/run
        with:
          task: ${{ inputs.task }}
          submission: ${{ inputs.baseline }}

      - name: Measure the candidate and compare
        uses: ./.github/actions/kernelpad/run
        with:
          task: ${{ inputs.task }}
          submission: ${{ inputs.candidate }}
          baseline: ${{ steps.before.outputs.result }}
          threshold: ${{ inputs.threshold }}
          records: records

      - name: Keep the candidate's records
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: benchmark-records
          path: records
          if-no-files-found: ignore
