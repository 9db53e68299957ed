# shellcheck shell=bash
# What the scripts of kernelpad's actions share.
set -euo pipefail

# The runner reads the two streams apart, so a command on one could overtake text on the other.
exec 2>&1

annotate() {
    local level=$1 text=${2//%/%25}
    text=${text//$'\r'/%0D}
    echo "::$level title=kernelpad::${text//$'\n'/%0A}"
}

fail() {
    annotate error "$1"
    exit 1
}

set_output() {
    [[ $2 != *$'\n'* ]] || fail "the output $1 would hold a line break"
    echo "$1=$2" >> "$GITHUB_OUTPUT"
}

# The checksum of each file that shapes the programs, in the source at the working folder.
list_source() {
    find CMakeLists.txt CMakePresets.json cmake common github launcher runner scripts .github \
        -name __pycache__ -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
}

# Runs a command whose output may quote a submission, which must not be able to issue workflow commands.
quoting() {
    local token status=0
    token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    echo "::stop-commands::$token"
    "$@" || status=$?
    printf '\n::%s::\n' "$token"
    return "$status"
}

# GitHub drops a step's summary whole if it passes 1 MiB, and a step adds at most two parts.
add_to_summary() {
    head -c 500000 "$1" >> "$GITHUB_STEP_SUMMARY"
    printf '\n\n' >> "$GITHUB_STEP_SUMMARY"
}

# Shows the result file $1 in the log and the job summary. Exit codes 1 and 3 are the verdict's, no failure here.
show_report() {
    quoting kernelpad report "$1" || true
    kernelpad report "$1" --format markdown > "$1.md" 2> /dev/null || true
    add_to_summary "$1.md"
}
