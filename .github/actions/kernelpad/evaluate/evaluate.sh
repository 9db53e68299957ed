#!/bin/bash
# The steps of action.yml.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

# Ubuntu forbids the namespaces that the full sandbox needs. A hosted machine is ours alone and is thrown away
# after the job; any other is its operator's to configure.
allow_namespaces() {
    local setting=kernel.apparmor_restrict_unprivileged_userns
    if [[ ${RUNNER_ENVIRONMENT:-} == github-hosted && $(sysctl -n "$setting" 2> /dev/null) == 1 ]]; then
        sudo -n sysctl -w "$setting=0" || annotate warning "cannot allow user namespaces; the sandbox will be weaker"
    fi
}

# In a new folder, so that nothing of the checkout or of an earlier job can be taken for this job's files.
run_job() {
    local folder
    folder=$(mktemp -d "$RUNNER_TEMP/kernelpad-job.XXXXXX")
    set_output folder "$folder"
    allow_namespaces
    cd "$folder"
    # In place of the shell, since a cancelled step signals only its first process.
    exec kernelpad-runner
}

write_records() {
    if ! command -v kernelpad > /dev/null; then
        annotate warning "no records were written: that needs kernelpad on PATH beside kernelpad-runner"
        return
    fi
    local status=0
    # Away from this workflow's checkout, whose commit is not that of the submission.
    cd "$JOB_FOLDER"
    kernelpad report "$JOB_FOLDER/result.json" --records "$JOB_FOLDER/records" --this-run ${JOB_ID:+--job-id "$JOB_ID"} \
        > /dev/null 2> "$JOB_FOLDER/records.log" || status=$?
    quoting cat "$JOB_FOLDER/records.log"
    # The other codes tell the verdict.
    ((status != 2)) || fail "the records could not be written"
}

report() {
    if ! command -v kernelpad > /dev/null; then
        echo "There is no job summary: that needs kernelpad on PATH beside kernelpad-runner."
        return
    fi
    show_report "$JOB_FOLDER/result.json"
    if [[ -n $PROFILE_URL ]]; then
        echo "[Download the profile]($PROFILE_URL)" >> "$GITHUB_STEP_SUMMARY"
    fi
}

case $1 in
run) run_job ;;
records) write_records ;;
report) report ;;
esac
