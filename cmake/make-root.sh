#!/usr/bin/env bash
# Usage: make-root.sh [PACKAGE...]
#
# Unpacks Debian unstable with ROCm 7.2 into the user's cache folder, and prints that root. Packages
# that it lacks are added. No package script runs, so no privilege is needed. Delete the folder to
# take newer packages.
set -euo pipefail

packages=(
  # What docs/install.md tells a user to install.
  hipcc libamdhip64-dev g++ cmake make libfmt-dev libelf-dev zlib1g-dev libzstd-dev
  libmsgpack-cxx-dev libcli11-dev nlohmann-json3-dev llvm-19-dev libdrm-dev libcatch2-dev
  # What a Debian machine has anyway, and what ./dev and the tests' scripts use.
  bash coreutils dash diffutils findutils grep gzip libc-bin mawk sed tar time util-linux
  bubblewrap ccache ninja-build pkgconf
  # What hands a profiler the tables of calls.
  librocprofiler-register-0
  "$@"
)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hipshot
root=$cache/rocm7
records=$root/packages  # The control file of each package that is unpacked.
state=$root/apt

# Leaves out gigabytes that nothing uses: rocPRIM's other tests, and rocBLAS's code for other GPUs.
unpack() {
  local -a members=(--exclude=./usr/share/{doc,locale,man})
  case ${1##*/} in
    librocprim-tests_*) members=(--wildcards '*/test_hipgraph_*') ;;
    librocblas*) members+=(--exclude='*gfx'{1[02][0-9][0-9],110[1-9],115[0-9],80[0-9],9[04][0-9c]}'*') ;;&
    librocblas5*) members+=(--exclude='*gfx1100*') ;;  # llama.cpp has the older one
  esac
  dpkg-deb --fsys-tarfile "$1" | tar -x -C "$root" --no-same-owner "${members[@]}"
}

add_packages() {
  echo "dev: adding Debian's $* to $root"
  mkdir -p "$records" "$state"
  find "$records" -type f -exec cat {} + >"$state/status"
  # ROCm 7.2 comes from whichever suite has it, and nothing else comes from experimental.
  local rocm='hipcc libamdhip64-* libhiprtc* libhsa* libamd-comgr* rocm-device-libs-* rocminfo'
  rocm+=' librocprofiler-register-*'
  local libraries='librccl* librocm-smi64-* librocblas5* libhipblas* libmiopen* librocrand* libroctx*'
  printf '%s\n' "Package: $rocm $libraries" \
    'Pin: version 7.2.*' 'Pin-Priority: 990' >"$state/preferences"
  "$(dirname "$0")/debian-apt.sh" "$state" 'unstable experimental' install --download-only \
    --no-install-recommends --yes "$@"

  # The records come last, so that an interrupted run is done again whole.
  local package
  for package in "$state"/archives/*.deb; do unpack "$package"; done
  # What the packages' scripts would have chosen among the alternatives.
  ln -sf mawk "$root/usr/bin/awk"
  ln -sf gcc "$root/usr/bin/cc"
  ln -sf g++ "$root/usr/bin/c++"
  ln -sf blas/libblas.so.3 "$root/usr/lib/x86_64-linux-gnu/"
  for package in "$state"/archives/*.deb; do
    printf 'Status: install ok installed\n%s\n\n' "$(dpkg-deb --field "$package")" \
      >"$records/$(dpkg-deb --field "$package" Package)"
  done
  rm -r "$state"
}

# Sets `missing` to the packages that the root lacks.
find_missing() {
  missing=()
  for package in "${packages[@]}"; do
    [[ -f $records/$package ]] || missing+=("$package")
  done
}

mkdir -p "$cache"
exec {lock}>"$cache/rocm7.lock"
find_missing
if ((${#missing[@]})); then
  flock "$lock"
  find_missing  # Another checkout may have held the lock to add them.
  ((${#missing[@]} == 0)) || add_packages "${missing[@]}" >&2
fi
echo "$root"
