# shellcheck shell=bash disable=SC2034  # The lists are for the scripts that source this file.
# What the other scripts need from the system, by Debian's names, and how they get it.

# shellcheck source=/dev/null
distribution=$(. /etc/os-release 2>/dev/null && echo "${ID:-}-${VERSION_ID:-}") || distribution=unknown

# Debian 12's default Boost is 1.74, which has no JSON or URL library.
boost=
[[ $distribution != debian-12 ]] || boost=1.81

build_packages=(
    g++ cmake ninja-build pkgconf ccache
    "libboost$boost-dev" "libboost-json$boost-dev" "libboost-url$boost-dev"
    libssl-dev libzip-dev libisal-dev zlib1g-dev libcli11-dev libfmt-dev libyaml-cpp-dev libsqlite3-dev
    libseccomp-dev bubblewrap python3 ca-certificates
)
test_packages=(doctest-dev python3-pytest python3-yaml python3-jsonschema python3-cryptography git curl time)
test_packages+=(python3-aiohttp python3-pip python3-setuptools python3-wheel sqlite3)
large_test_packages=(hipcc clang-19 libclang-rt-19-dev chromium iproute2 jq gh zsh fish systemd)
packaging_packages=(dpkg-dev file)
bench_packages=(gh wrk)
lint_packages=(clang-19 clang-format-19 clang-tidy-19 clang-tools-19 shellcheck python3-aiohttp)

tools_folder=${KERNELPAD_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/kernelpad-tools}

say() { echo "$*" >&2; }

install_packages() {
    if [[ $distribution != debian-* && $distribution != ubuntu-* ]]; then
        say "This is not Debian or Ubuntu, so nothing is installed. If a step fails, get your distribution's:"
        say "  $*"
        say "Boost must be 1.81 or newer, and g++ 12 or newer."
        return
    fi

    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "Installing with apt-get: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || { say "There is no sudo here. Install these as root, then try again."; exit 1; }
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Prints the calling script's opening comment.
usage_and_exit() {
    [[ $1 == -h || $1 == --help ]] || say "unknown argument: $1"
    sed -n '2,/^[^#]/s/^# \?//p' "scripts/${0##*/}" >&2
    [[ $1 == -h || $1 == --help ]] && exit 0
    exit 2
}
