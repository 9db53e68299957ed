#!/bin/bash
# comment.sh FILE: keeps one comment on the pull request equal to the Markdown in FILE.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

# On stdin, the token stays out of the list of processes.
github_api() {
    curl --silent --show-error --fail --max-time 60 --header @- "${@:2}" \
        "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$1" <<< "Authorization: Bearer $COMMENT_TOKEN"
}

# Anyone can write the marker, so the author counts too.
find_comment() {
    local page comments id=
    for ((page = 1; ${#id} == 0; ++page)); do
        comments=$(github_api "$number/comments?per_page=100&page=$page") || return
        id=$(jq --arg marker "$marker" \
            'first(.[] | select(.user.login == "github-actions[bot]" and (.body | startswith($marker))) | .id)' \
            <<< "$comments") || return
        [[ $(jq length <<< "$comments") == 100 ]] || break
    done
    echo "$id"
}

number=$(jq '.pull_request.number | numbers' "$GITHUB_EVENT_PATH")
if [[ -z $number ]]; then
    echo "There is no pull request to comment on."
    exit 0
fi

# Each gate of a pull request has its own comment.
marker="<!-- kernelpad gate $(printf '%s\n' "$INPUT_TASK" "$INPUT_SUBMISSION" "$INPUT_GPU" | sha256sum | head -c 16) -->"
# GitHub takes 65,536 characters. The last line is the conclusion.
jq --null-input --arg marker "$marker" --rawfile text "$1" '{body: ($marker + "\n\n" + (
    if ($text | length) <= 60000 then $text
    else ($text | split("\n") | map(select(startswith("### "))) | last) + "\n\nThe table is in the job summary." end))}' \
    > "$1.json"

id=$(find_comment)
if [[ -n $id ]]; then
    github_api "comments/$id" --request PATCH --data-binary "@$1.json" > /dev/null
else
    github_api "$number/comments" --data-binary "@$1.json" > /dev/null
fi
