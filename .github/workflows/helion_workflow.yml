# Started by `kernelpad run` or by kernelbot, which know this file's name, its inputs and its run name.
name: Helion Job # zizmor: ignore[concurrency-limits] A concurrency group would cancel the runs that wait in it.
run-name: Helion Job - ${{ inputs.run_id }}

on:
  workflow_dispatch:
    inputs:
      run_id:
        description: A unique id, by which the launcher finds this run
        type: string
        required: true
      payload:
        description: The job, as `kernelpad pack --payload` prints it
        type: string
        required: true
      runner:
        description: The label of the machine to run on
        type: string
        default: nebius-b200-helion-runners
      records:
        description: Also upload the artifact benchmark-records
        type: boolean
        default: false
      requirements:
        description: Unused, but kernelbot sends it
        type: string

permissions: {}

jobs:
  evaluate:
    name: Evaluate
    runs-on: ${{ inputs.runner || 'nebius-b200-helion-runners' }}
    # Above the longest job that a task can ask for. The runner and the launcher keep the real limits.
    timeout-minutes: 1440
    permissions:
      contents: read # For the actions below, and for a large payload, which is a git blob.
    steps:
      - name: Check out
        uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false

      - name: Evaluate
        uses: ./.github/actions/kernelpad/evaluate
        env:
          KERNELPAD_DEVICE: CUDA # A machine that has lost it refuses the job.
        with:
          # A secret of an environment would make every job a deployment.
          key: ${{ secrets.KERNELPAD_KEY }} # zizmor: ignore[secrets-outside-env]
          records: ${{ inputs.records }}
