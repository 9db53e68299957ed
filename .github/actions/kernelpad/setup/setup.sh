#!/bin/bash
# The steps of action.yml.
actions=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=SCRIPTDIR/../common.sh
source "$actions/common.sh"

# Sets no output if the program is there. Otherwise `source`, the `publisher` of its releases, and `repository` and
# `ref` if it must be fetched.
find_source() {
    local root pin
    root=$(cd "$actions/../../.." && pwd)
    if command -v -- "$PROGRAM"; then
        return
    elif [[ -f $actions/source.txt ]]; then
        pin=$(tr -d '[:space:]' < "$actions/source.txt")
        [[ $pin =~ ^([A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+)@(.+)$ ]] ||
            fail ".github/actions/kernelpad/source.txt must hold OWNER/REPO@REF"
        set_output repository "${BASH_REMATCH[1]}"
        set_output publisher "${BASH_REMATCH[1]}"
        set_output ref "${BASH_REMATCH[2]}"
        set_output source "$GITHUB_WORKSPACE/.kernelpad-source"
    elif grep -qs '^project(kernelpad ' "$root/CMakeLists.txt"; then
        set_output source "$root"
        # For `uses: OWNER/REPO/...@REF` the Actions runner unpacks that repository under _actions.
        if [[ $root =~ /_actions/([^/]+/[^/]+)/ ]]; then
            set_output publisher "${BASH_REMATCH[1]}"
        else
            set_output publisher "$GITHUB_REPOSITORY"
        fi
    else
        fail "$PROGRAM is not on PATH. Install kernelpad on this machine, or say where to build it from: kernelpad init --source OWNER/REPO@REF"
    fi
}

# The binaries link to the system's libraries, so the system is part of the key.
name_build() {
    local digest
    cd "$SOURCE"
    [[ -x scripts/build ]] || fail "the source that source.txt names is not kernelpad's: it has no scripts/build"
    digest=$({ uname -m && cat /etc/os-release && list_source; } | sha256sum)
    set_output key "kernelpad-${digest:0:32}"
    set_output folder "$RUNNER_TEMP/kernelpad-bin"
}

install_build() {
    cd "$SOURCE"
    if [[ $RESTORED == true ]]; then
        scripts/build --no-tests --packages-only
    else
        scripts/build --no-tests
        rm -rf "$FOLDER"
        install -D -t "$FOLDER" build/bin/kernelpad build/bin/kernelpad-runner
    fi
    echo "$FOLDER" >> "$GITHUB_PATH"
}

case $1 in
find) find_source ;;
name) name_build ;;
install) install_build ;;
esac
