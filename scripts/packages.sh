# shellcheck shell=bash
# The packages that astbox needs, how to get them, and how to run its tests. The other scripts
# source this.

scripts_directory=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
build_packages=(build-essential git meson pkg-config libcap-dev libjansson-dev libseccomp-dev
    libyaml-dev libmnl-dev libnftnl-dev libnl-route-3-dev libsodium-dev libssl-dev zlib1g-dev)
test_packages=(ca-certificates curl libcmocka-dev openssh-client openssl python3-pip python3-pytest
    python3-pytest-timeout python3-pytest-xdist python3-venv python3-jsonschema python3-yaml strace cmark-gfm
    bubblewrap iproute2 jq less procps tmux vim xxd)

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "This needs root, and sudo is not installed: $*" >&2
        return 1
    fi
}

has_apt() {
    command -v apt-get >/dev/null
}

# Whether PACKAGE is installed, or apt offers it.
is_available() {
    is_installed "$1" || { has_apt && update_package_lists && apt-cache show "$1" >/dev/null 2>&1; }
}

is_installed() {
    dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed'
}

# One script at a time, as apt waits for some of its locks but not for all.
update_package_lists() {
    as_root flock "${BASH_SOURCE[0]}" apt-get -qq update
}

# skipping WHAT REASON
skipping() {
    echo "Skipping $1: $2" >&2
}

# Makes the section [NAME] of tests/skips.list apply to the tests that follow.
allow_skips() {
    export ASTBOX_TEST_CONDITIONS="${ASTBOX_TEST_CONDITIONS-} $1"
}

name_packages_elsewhere() {
    cat >&2 <<'TEXT'
This is not Debian or Ubuntu, so nothing is installed for you. astbox needs:
  Fedora    gcc make git meson jansson-devel libcap-devel libseccomp-devel libyaml-devel
            libmnl-devel libnftnl-devel libnl3-devel libsodium-devel llhttp-devel openssl-devel zlib-devel
  Arch      base-devel git meson jansson libcap libseccomp libyaml libmnl libnftnl libnl llhttp
            libsodium openssl zlib
and, for the tests:
  Fedora    libcmocka-devel python3-pytest python3-pytest-timeout python3-pytest-xdist strace
  Arch      cmocka python-pytest python-pytest-timeout python-pytest-xdist strace
TEXT
}

install_packages() {
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    update_package_lists
    as_root flock "${BASH_SOURCE[0]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >/dev/null
}

# Releases that have no llhttp library, such as Debian 12, have its sources.
install_llhttp() {
    if [ -f /usr/include/llhttp.h ] || [ -f /usr/share/llhttp/llhttp.c ]; then return; fi
    install_packages libllhttp-dev 2>/dev/null || install_packages node-llhttp
}

# A toolchain that is on PATH already is used as it is. The arguments are PROGRAM:PACKAGE.
install_programs() {
    local pair packages=()
    for pair in "$@"; do
        command -v "${pair%:*}" >/dev/null || packages+=("${pair#*:}")
    done
    install_packages "${packages[@]}"
}

# need_node WHAT
# Succeeds if there is a Node.js that the pinned npm packages run on, which Debian 12's is too old
# for. Otherwise it says that WHAT is skipped, and allows that.
need_node() {
    local version
    ! has_apt || install_programs npm:npm || true
    version=$(command -v npm >/dev/null && node --version 2>/dev/null) || version=none
    if [[ $version =~ ^v([0-9]+)\.([0-9]+) ]]; then
        local number=$((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2]))
        ((number < 20019 || (number >= 21000 && number < 22012))) || return 0
    fi
    skipping "$1" "it needs npm with Node.js 20.19, or 22.12 and later, and PATH has $version"
    allow_skips no-node
    return 1
}

# Anthropic's, in a directory that the tests' ordinary user can read too.
install_sandbox_runtime() {
    need_node sandbox-runtime || return 0
    export ASTBOX_TEST_SRT=${ASTBOX_TEST_SRT:-/var/tmp/astbox-test-srt-$(id -u)}
    install_packages bubblewrap ripgrep socat
    if [ ! -O "$ASTBOX_TEST_SRT" ] || [ ! -e "$ASTBOX_TEST_SRT/node_modules/.bin/srt" ]; then
        rm -rf "$ASTBOX_TEST_SRT"
        mkdir "$ASTBOX_TEST_SRT" && npm install --silent --ignore-scripts --prefix "$ASTBOX_TEST_SRT" \
            @anthropic-ai/sandbox-runtime@0.0.78
    fi
}

# need build|test
need() {
    if ! has_apt; then
        name_packages_elsewhere
        return
    fi
    install_packages "${build_packages[@]}"
    install_llhttp
    [ "$1" = build ] || install_packages "${test_packages[@]}"
}

# configure DIRECTORY [MESON OPTIONS...]
configure() {
    local again=()
    [ ! -f "$1/build.ninja" ] || again=(--reconfigure)
    mkdir -p "$1"
    meson setup "${again[@]}" "$@" >"$1/setup.log" 2>&1 || { cat "$1/setup.log" >&2 && return 1; }
}

# run_pytest PYTHON [ARGUMENTS...]
# With CI=true, it also fails if more tests are skipped than tests/skips.list allows.
run_pytest() {
    local python=$1 results status=0
    shift
    if [ "${CI-}" != true ]; then
        "$python" -m pytest -q "$@"
        return
    fi
    results=$(mktemp)
    # The default family warns of the tests that record a property.
    "$python" -m pytest -q -o junit_family=xunit1 --junitxml="$results" "$@" &&
        "$python" "$scripts_directory/check_skips.py" "$results" || status=$?
    rm -f "$results"
    return "$status"
}

# Ubuntu gives a user namespace no rights unless an AppArmor profile names the program that made it.
# This loads one, until the next boot, for the programs that match PATTERN.
allow_namespaces() {
    [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ] || return 0
    echo "Loading an AppArmor profile that lets $2 use user namespaces, until the next boot" >&2
    sed "s|^profile astbox .* flags=|profile $1 \"$2\" flags=|" policies/apparmor/astbox.in |
        as_root apparmor_parser --replace
}
