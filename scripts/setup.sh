#!/usr/bin/env bash
# Installs what phiscope needs and this Debian or Ubuntu machine lacks. Safe to run again.
#
# usage: scripts/setup.sh           a C linker, Rust, and the newest LLVM, clang and libclc
#        scripts/setup.sh --tests   also every LLVM that the tests use, and the other packages that they need
#
# The other scripts source this file, so that they inherit the PATH that holds cargo and, after
# --tests, PHISCOPE_TEST_LLVM: the versions that could be installed.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
data=${XDG_DATA_HOME:-$HOME/.local/share}/phiscope
tested_versions=(14 15 16 19 22)
lists_updated=false

say() { echo "setup: $*" >&2; }

fail() {
    say "$*"
    exit 2
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

update_lists() {
    $lists_updated && return
    as_root apt-get update -qq >&2 || say "apt-get update failed; going on with the lists at hand"
    lists_updated=true
}

# The versions of which apt has both LLVM and clang, oldest first.
offered_versions() {
    apt-cache search --names-only '^(llvm|clang)-[0-9]+$' | sed -E 's/^[a-z]+-([0-9]+) .*/\1/' |
        sort -n | uniq -d
}

install_packages() {
    local package missing=()
    for package; do is_installed "$package" || missing+=("$package"); done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    update_lists
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

has_recent_rust() {
    local needed found
    needed=$(sed -nE 's/^rust-version = "(.*)"/\1/p' "$root/Cargo.toml")
    found=$(cargo --version 2>/dev/null | cut -d ' ' -f 2) || return 1
    printf '%s\n' "$needed" "$found" | sort -V -C
}

install_rust() {
    has_recent_rust && return
    export PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    has_recent_rust && return
    say "installing Rust with rustup"
    if command -v rustup >/dev/null; then
        rustup toolchain install stable >&2
        # The user's default toolchain stays theirs.
        export RUSTUP_TOOLCHAIN=stable
    else
        install_packages curl ca-certificates
        curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
    fi
    has_recent_rust || fail "cargo is still older than Cargo.toml's rust-version; update Rust"
}

has_libclc() { compgen -G "$data/libclc/$1/*.bc" >/dev/null; }

has_llvm() {
    is_installed "llvm-$1" && is_installed "clang-$1" && is_installed "libclang1-$1" &&
        has_libclc "$1"
}

# The libclc-N packages conflict with each other, so each is unpacked instead of installed.
unpack_libclc() (
    update_lists
    say "unpacking libclc-$1 into $data/libclc/$1"
    mkdir -p "$data/libclc"
    scratch=$(mktemp -d "$data/libclc/unpacking.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" "libclc-$1" >&2
    dpkg -x ./*.deb files
    library=$(find files -name '*.bc' -type f -print -quit)
    [ -n "$library" ] || fail "the package libclc-$1 holds no .bc file"
    rm -rf "$data/libclc/$1"
    mv "$(dirname "$library")" "$data/libclc/$1"
)

install_llvm() {
    install_packages "llvm-$1" "clang-$1" "libclang1-$1"
    has_libclc "$1" || unpack_libclc "$1"
}

install_newest_llvm() {
    local newest
    newest=$(offered_versions | tail -n 1)
    if [ -z "$newest" ] || ! has_llvm "$newest"; then
        update_lists
        newest=$(offered_versions | tail -n 1)
    fi
    [ "${newest:-0}" -ge 14 ] || fail "apt offers no LLVM 14 or later; a newer distribution does"
    install_llvm "$newest"
}

# LLVM 5 stands for the toolchains that have tools but no libLLVM.
install_llvm_5() {
    local conda
    [ ! -x "$data/llvm/5/bin/llc" ] || return 0
    conda=$(type -P micromamba mamba conda | head -n 1) || true
    if [ -z "$conda" ]; then
        say "LLVM 5 comes from conda-forge, and neither micromamba, mamba nor conda is on PATH"
        return
    fi
    say "installing LLVM 5 into $data/llvm/5"
    rm -rf "$data/llvm/5"
    "$conda" create -y -q -p "$data/llvm/5" --override-channels -c conda-forge llvmdev=5.0.0 >&2 ||
        say "$conda could not install llvmdev 5.0.0"
}

install_test_tools() {
    local version found=() lacking=()
    install_packages parallel graphviz git dpkg-dev ocl-icd-libopencl1 pocl-opencl-icd
    install_packages libamdhip64-dev rocm-device-libs spirv-tools
    install_llvm_5
    if [ -x "$data/llvm/5/bin/llc" ]; then found+=(5); else lacking+=(5); fi
    for version in "${tested_versions[@]}"; do
        if ! has_llvm "$version"; then
            update_lists
            if ! grep -qx "$version" <<<"$(offered_versions)"; then
                lacking+=("$version")
                continue
            fi
            install_llvm "$version"
        fi
        [ "$version" != 15 ] || install_packages llvm-spirv-15
        found+=("$version")
    done
    PHISCOPE_TEST_LLVM=$(IFS=, && echo "${found[*]}")
    export PHISCOPE_TEST_LLVM
    if [ ${#lacking[@]} -gt 0 ]; then
        say "******** NOT AVAILABLE HERE, SO NOT TESTED: LLVM ${lacking[*]} ********"
    fi
}

case "$*" in
    '' | --tests) ;;
    *) fail "usage: scripts/setup.sh [--tests]" ;;
esac
command -v apt-get >/dev/null ||
    fail "this script needs apt; install Rust, LLVM, clang and libclc by hand, then run cargo build"

command -v cc >/dev/null || install_packages gcc
install_packages libc6-dev
install_rust
if [ $# -eq 0 ]; then install_newest_llvm; else install_test_tools; fi
