#!/usr/bin/env bash
# Makes a Debian package, and prints its path. It needs dpkg-dev and binutils.
#
# usage: scripts/deb.sh [FOLDER [BINARY]]   FOLDER is target/debian; with no BINARY, it builds a release
set -euo pipefail
umask 022
project=$(realpath "$(dirname "$0")/..")
mkdir -p "${1:-$project/target/debian}"
out=$(realpath "${1:-$project/target/debian}")
binary=${2:+$(realpath "$2")}
cd "$project"
command -v dpkg-shlibdeps >/dev/null || { echo "deb.sh: install dpkg-dev first" >&2 && exit 2; }
if [ -z "$binary" ]; then
    cargo build --release --locked >&2
    binary=$(realpath "${CARGO_TARGET_DIR:-target}/release/phiscope")
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/phiscope
share=$root/usr/share
doc=$share/doc/phiscope
export PHISCOPE_CONFIG=/dev/null

install -D --strip "$binary" "$root/usr/bin/phiscope"
"$binary" man -o "$share/man/man1"
gzip -9n "$share"/man/man1/*
"$binary" completions bash | install -Dm644 /dev/stdin "$share/bash-completion/completions/phiscope"
"$binary" completions zsh | install -Dm644 /dev/stdin "$share/zsh/vendor-completions/_phiscope"
"$binary" completions fish | install -Dm644 /dev/stdin "$share/fish/vendor_completions.d/phiscope.fish"
install -Dm644 -t "$doc" README.md
install -Dm644 -t "$doc/docs" docs/*.*
install -Dm644 -t "$doc/examples" samples/*.cl
gzip -9n <CHANGELOG.md >"$doc/changelog.gz"
{
    echo "phiscope is under the Apache License 2.0 (/usr/share/common-licenses/Apache-2.0)"
    echo "or, at your option, this one."
    echo
    cat LICENSE-MIT
} >"$doc/copyright"

# LLVM is loaded at run time, so dpkg-shlibdeps cannot see it. Any of these will do.
any() { seq 22 -1 14 | sed "s/^/$1/" | paste -sd '|' | sed 's/|/ | /g'; }
touch "$work/debian/control"
mkdir "$root/DEBIAN"
linked=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/phiscope" | sed 's/^shlibs:Depends=//')
version=$("$binary" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
cat >"$root/DEBIAN/control" <<END
Package: phiscope
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-phiscope} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: $linked, $(any libllvm)
Recommends: $(any llvm-), $(any clang-), $(any libclang1-), $(any libclc-)
Suggests: ocl-icd-libopencl1, opencl-icd
Section: devel
Priority: optional
Description: terminal workbench for GPU kernels that break LLVM
 It shows every step from OpenCL C to AMDGPU assembly, names the pass that
 fails, minimises the kernel, compares LLVM versions and checks results
 against a CPU reference.
 .
 IR needs only libLLVM. Source needs a clang and a libclc of the same version.
END

package=$out/phiscope_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build "$root" "$work/made.deb" >&2
mv "$work/made.deb" "$package"
echo "$package"
