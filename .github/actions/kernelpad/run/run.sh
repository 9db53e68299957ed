#!/bin/bash
# The step of action.yml.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

# Before a GPU's time is spent.
check_inputs() {
    command -v kernelpad > /dev/null || fail "kernelpad is not on PATH: use the action kernelpad/setup before this one"
    [[ -n $INPUT_TASK ]] || fail "the input task is missing"
    [[ $INPUT_THRESHOLD =~ ^[0-9]+(\.[0-9]+)?$ ]] || fail "the threshold '$INPUT_THRESHOLD' is not a number of percent"
    [[ $INPUT_COMMENT =~ ^(true|false)$ ]] || fail "comment must be true or false, not '$INPUT_COMMENT'"
    if [[ -n $INPUT_AGAINST ]]; then
        [[ -z $INPUT_BASELINE && $INPUT_MODE == benchmark ]] || fail "against goes with neither baseline nor mode"
    elif [[ -n $INPUT_BASE_SUBMISSION || $INPUT_COMMENT == true ]]; then
        fail "base-submission and comment need the input against"
    fi
    if [[ -n $INPUT_BASELINE ]]; then
        [[ -e $INPUT_BASELINE ]] || fail "the baseline $INPUT_BASELINE does not exist"
        [[ $INPUT_MODE =~ ^(benchmark|leaderboard|private)$ ]] ||
            fail "mode $INPUT_MODE measures nothing to compare with a baseline: use benchmark or leaderboard"
    fi
}

# A cancelled step signals only this shell, and kernelpad must hear of it to cancel the run on the GPU.
send() {
    local child status
    kernelpad "$1" --json --repo "$INPUT_REPOSITORY" ${INPUT_REF:+--ref "$INPUT_REF"} \
        ${INPUT_GPU:+--gpu "$INPUT_GPU"} ${INPUT_RECORDS:+--records "$INPUT_RECORDS"} "${@:2}" > "$result" &
    child=$!
    trap 'kill -INT "$child"' INT TERM
    wait "$child"
    status=$?
    # A signal ends the wait, but not the child.
    while kill -0 "$child" 2> /dev/null; do
        wait "$child"
        status=$?
    done
    trap - INT TERM
    return "$status"
}

# kernelpad exits with 2 for missing credentials too, and its hint then names the variable.
fail_for_bad_input() {
    if [[ -z ${GITHUB_TOKEN:-} ]] && grep -q GITHUB_TOKEN "$result"; then
        fail "the input token is empty, so nothing was measured; a pull request from a fork or from Dependabot gets no secrets"
    fi
    fail "the task or an input is not valid; nothing was started"
}

compare_with_baseline() {
    local status=0 compare=(kernelpad compare --threshold "$INPUT_THRESHOLD")
    quoting "${compare[@]}" -- "$baseline" "$1" || status=$?
    ((status <= 1)) || fail "the result cannot be compared with the baseline $INPUT_BASELINE"
    "${compare[@]}" --format markdown -- "$baseline" "$1" > "$1.md" 2> /dev/null || true
    add_to_summary "$1.md"
    ((status == 0)) || fail "a case is more than $INPUT_THRESHOLD% slower than the baseline"
}

run_gate() {
    local status=0 summary=$folder/summary.md
    quoting send gate --against "$INPUT_AGAINST" --threshold "$INPUT_THRESHOLD" --summary "$summary" \
        ${INPUT_SUBMISSION:+--submission "$INPUT_SUBMISSION"} \
        ${INPUT_BASE_SUBMISSION:+--base-submission "$INPUT_BASE_SUBMISSION"} -- "$INPUT_TASK" || status=$?
    if [[ -s $summary ]]; then
        set_output result "$result"
        quoting cat "$summary"
        add_to_summary "$summary"
    else
        quoting cat "$result"
        # An earlier commit's table must not stay as if it were this one's.
        echo "### ❌ The gate could not be run; the job's log says why" > "$summary"
    fi
    if [[ $INPUT_COMMENT == true ]] && ! bash "$(dirname "$0")/comment.sh" "$summary"; then
        annotate warning "cannot comment: that needs curl, jq and 'pull-requests: write', which a fork's pull request lacks"
    fi
    case $status in
    0) ;;
    1) fail "the gate did not pass: $(grep '^### ' "$summary" | tail -1 | cut -d' ' -f3-)" ;;
    2) fail_for_bad_input ;;
    *) fail "the job could not be carried out" ;;
    esac
}

check_inputs
folder=$(mktemp -d "$RUNNER_TEMP/kernelpad-run.XXXXXX")
result=$folder/result.json

if [[ -n $INPUT_AGAINST ]]; then
    run_gate
    exit
fi

# A copy, or records written into the baseline's folder would be compared with themselves.
if [[ -n $INPUT_BASELINE ]]; then
    baseline=$folder/baseline
    cp -RL -- "$INPUT_BASELINE" "$baseline"
fi

status=0
quoting send run --mode "$INPUT_MODE" -- "$INPUT_TASK" ${INPUT_SUBMISSION:+"$INPUT_SUBMISSION"} || status=$?
# Without a job there is no result, only an error.
if grep -q '"runs":' "$result"; then
    set_output result "$result"
    show_report "$result"
else
    quoting cat "$result"
fi

case $status in
0) [[ -z $INPUT_BASELINE ]] || compare_with_baseline "$result" ;;
1) fail "the submission failed" ;;
2) fail_for_bad_input ;;
*) fail "the job could not be carried out" ;;
esac
