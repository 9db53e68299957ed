name: Run a kernelpad task
description: >-
  Runs a task on a GPU through workflow_dispatch, and fails on a bad verdict or a regression.
  Needs kernelpad on PATH, which the action beside it, `setup`, sees to.

inputs:
  task:
    description: The task's folder or task.yml. With `against`, also a folder of tasks.
    required: true
  submission:
    description: The file to evaluate. By default, the submission.* beside task.yml.
  against:
    description: A revision in the checkout. The working tree is tested, and measured beside it in one job.
  base-submission:
    description: The submission's path in that revision, if it is another.
  comment:
    description: With `against`, whether to keep the table in one comment on the pull request.
    default: "false"
  mode:
    description: test, benchmark, leaderboard, private, profile or compile. A gate with `against` has no other than the default.
    default: benchmark
  gpu:
    description: The GPU's name. By default, what the submission or the task names.
  repository:
    description: The repository that has kernelpad's workflows and the GPU runners.
    default: ${{ github.repository }}
  ref:
    description: The branch or tag of those workflows. By default, the repository's default branch.
  token:
    description: Needs write access to that repository's Actions.
    default: ${{ github.token }}
  baseline:
    description: A result file, a record file or a folder of records to compare with.
  threshold:
    description: By how many percent a case may be slower than the baseline or the revision.
    default: "5"
  records:
    description: A folder to write benchmark records to.

outputs:
  result:
    description: The path of the result as JSON, fit to be a later step's baseline. With `against`, of the gate's JSON.
    value: ${{ steps.run.outputs.result }}

runs:
  using: composite
  steps:
    - name: Run the task
      id: run
      shell: bash
      env:
        INPUT_TASK: ${{ inputs.task }}
        INPUT_SUBMISSION: ${{ inputs.submission }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_BASE_SUBMISSION: ${{ inputs.base-submission }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_GPU: ${{ inputs.gpu }}
        INPUT_REPOSITORY: ${{ inputs.repository }}
        INPUT_REF: ${{ inputs.ref }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_THRESHOLD: ${{ inputs.threshold }}
        INPUT_RECORDS: ${{ inputs.records }}
        GITHUB_TOKEN: ${{ inputs.token }}
        COMMENT_TOKEN: ${{ github.token }}
      run: exec bash "$GITHUB_ACTION_PATH/run.sh"
