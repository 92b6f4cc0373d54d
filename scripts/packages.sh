# shellcheck shell=bash
# The packages that astbox needs, and how to get them. The other scripts source this.

build_packages=(build-essential git meson pkg-config libcap-dev libjansson-dev libseccomp-dev
    libyaml-dev libmnl-dev libnftnl-dev libnl-route-3-dev libsodium-dev libssl-dev zlib1g-dev)
test_packages=(ca-certificates curl libcmocka-dev openssh-client openssl python3-pip python3-pytest
    python3-pytest-timeout python3-pytest-xdist python3-venv python3-jsonschema python3-yaml strace cmark-gfm
    bubblewrap iproute2 jq less tmux vim xxd)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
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
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    # One script at a time, as apt waits for some of its locks but not for all.
    as_root flock "${BASH_SOURCE[0]}" apt-get -qq update
    as_root flock "${BASH_SOURCE[0]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >/dev/null
}

# Releases that have no llhttp library, such as Debian 12, have its sources.
install_llhttp() {
    if [ -f /usr/include/llhttp.h ] || [ -f /usr/share/llhttp/llhttp.c ]; then return; fi
    install_packages libllhttp-dev 2>/dev/null || install_packages node-llhttp
}

# Anthropic's, in a folder that the tests' ordinary user can read too.
install_sandbox_runtime() {
    export ASTBOX_TEST_SRT=${ASTBOX_TEST_SRT:-/var/tmp/astbox-test-srt-$(id -u)}
    install_packages bubblewrap ripgrep socat
    command -v npm >/dev/null || install_packages npm
    if [ ! -O "$ASTBOX_TEST_SRT" ] || [ ! -e "$ASTBOX_TEST_SRT/node_modules/.bin/srt" ]; then
        rm -rf "$ASTBOX_TEST_SRT"
        mkdir "$ASTBOX_TEST_SRT" && npm install --silent --ignore-scripts --prefix "$ASTBOX_TEST_SRT" \
            @anthropic-ai/sandbox-runtime@0.0.78
    fi
}

# need build|test
need() {
    if ! command -v apt-get >/dev/null; then
        name_packages_elsewhere
        return
    fi
    install_packages "${build_packages[@]}"
    install_llhttp
    [ "$1" = build ] || install_packages "${test_packages[@]}"
}

# configure FOLDER [MESON OPTIONS...]
configure() {
    local again=()
    [ ! -f "$1/build.ninja" ] || again=(--reconfigure)
    mkdir -p "$1"
    meson setup "${again[@]}" "$@" >"$1/setup.log" 2>&1 || { cat "$1/setup.log" >&2 && return 1; }
}

# Ubuntu gives a user namespace no rights unless an AppArmor profile names the program that made it.
# This loads one, until the next boot, for the programs that match PATTERN.
allow_namespaces() {
    [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ] || return 0
    echo "Loading an AppArmor profile that lets $2 use user namespaces, until the next boot" >&2
    sed "s|^profile astbox .* flags=|profile $1 \"$2\" flags=|" policies/apparmor/astbox.in |
        as_root apparmor_parser --replace
}
