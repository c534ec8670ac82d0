#!/usr/bin/env bash
# Unpacks the clients and Debian testing's ROCm into the user's cache folder, and prints that root.
# No package script runs, so no privilege is needed. Delete the folder to take newer packages.
set -euo pipefail

packages=(
  llama.cpp-tools-extra llama.cpp-examples libggml0-backend-hip
  librocprim-tests librocfft0-tests librocblas4-tests
  libamd-comgr-dev libhiprtc6 libhiprtc-builtins6 bubblewrap bash coreutils diffutils grep mawk sed time
)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hipshot
root=$cache/clients-$(echo "${packages[*]}" | sha256sum | cut -c1-8)
state=$cache/clients-apt

# Leaves out gigabytes that no check uses: rocPRIM's other tests, and rocBLAS's code for other GPUs.
unpack() {
  local -a members=(--exclude=./usr/share/{doc,locale,man} --exclude='*gfx1[0-9][0-9][0-9]*'
    --exclude='*gfx80[0-9]*' --exclude='*gfx9[04][0-9c]*')
  [[ $1 != */librocprim-tests_* ]] || members=(--wildcards '*/test_hipgraph_*')
  dpkg-deb --fsys-tarfile "$1" | tar -x -C "$root" --no-same-owner "${members[@]}"
}

make_root() {
  echo "dev: downloading 1.2 GB of Debian testing, to unpack it in $root"
  "$(dirname "$0")/../cmake/debian-testing.sh" "$state" install --download-only \
    --no-install-recommends --yes "${packages[@]}"
  rm -rf "$root"
  mkdir -p "$root"
  for package in "$state"/archives/*.deb; do
    unpack "$package"
    dpkg-deb --show "$package" >>"$root/versions"
  done
  # What the packages' scripts would have chosen among the alternatives.
  ln -s mawk "$root/usr/bin/awk"
  ln -s blas/libblas.so.3 "$root/usr/lib/x86_64-linux-gnu/"
  rm -r "$state"
  touch "$root/.complete"
}

mkdir -p "$cache"
exec {lock}>"$cache/clients.lock"
flock "$lock"
[[ -f $root/.complete ]] || make_root >&2
echo "$root"
