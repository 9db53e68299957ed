#!/bin/bash
# Installs the release that $PUBLISHER made from exactly the source in $SOURCE, and then sets the output `installed`.
# Whatever stands in the way leaves the job to build that source.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

leave_to_build() {
    echo "kernelpad will be built: $1."
    exit 0
}

warn_and_leave_to_build() {
    annotate warning "kernelpad will be built: $1"
    exit 0
}

fetch() {
    curl --fail --silent --show-error --location --retry 2 --connect-timeout 20 --max-time 300 --max-filesize 200M \
        --output "$1" "$GITHUB_SERVER_URL/$PUBLISHER/releases/download/v$version/$1"
}

# SHA256SUMS's line for the file, or nothing.
published_sum() { awk -v file="$1" '$2 == file' SHA256SUMS; }

is_as_published() { [[ $(published_sum "$1") == "$(sha256sum "$1")" ]]; }

install_sandbox() {
    command -v bwrap > /dev/null ||
        bash -ec 'source "$0" && install_packages bubblewrap && command -v bwrap' "$SOURCE/scripts/packages.sh" ||
        annotate warning "cannot install bubblewrap; the sandbox will be weaker"
}

version=$(sed -n 's/^project(kernelpad VERSION \([0-9.]*\) .*/\1/p' "$SOURCE/CMakeLists.txt") || version=
[[ -n $version ]] || leave_to_build "its source names no version"
command -v curl > /dev/null || leave_to_build "there is no curl to fetch a release with"
release="release v$version of $PUBLISHER"
archive=kernelpad-$version-linux-$(uname -m).tar.gz
cd "$(mktemp -d "$RUNNER_TEMP/kernelpad-release.XXXXXX")"

fetch SHA256SUMS || leave_to_build "no public $release was found"
(cd "$SOURCE" && list_source) > source.sha256
is_as_published source.sha256 || leave_to_build "$release was made from other source"
[[ -n $(published_sum "$archive") ]] || leave_to_build "$release has no $archive"

fetch "$archive" || warn_and_leave_to_build "$archive of $release could not be fetched"
is_as_published "$archive" || warn_and_leave_to_build "$archive of $release does not match its checksum"
{ tar --extract --gzip --no-same-owner --strip-components 1 --file "$archive" &&
    bin/kernelpad-runner --version && bin/kernelpad --version; } ||
    warn_and_leave_to_build "$release does not run on this machine"

install_sandbox
echo "$PWD/bin" >> "$GITHUB_PATH"
set_output installed true
