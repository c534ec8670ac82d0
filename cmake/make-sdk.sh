#!/usr/bin/env bash
# Usage: make-sdk.sh [--without-rocm]
#
# Makes the pinned SDK in the user's cache folder, without root, and prints its prefix. Without ROCm,
# it has no compiler either: only what a machine with its own ROCm may lack.
set -euo pipefail

libraries=(catch2=3 fmt=12 cli11=2 nlohmann_json=3 msgpack-cxx=7 zstd=1.5 zstd-static=1.5 zlib=1)
tools=(cmake=4 ninja=1 ccache=4)
if [[ ${1:-} == --without-rocm ]]; then
  packages=(llvmdev=19 elfutils libdrm "${libraries[@]}" "${tools[@]}")
  headers=
else
  packages=(
    hip-runtime-amd=6.3.3 rocm-device-libs=6.4.3
    clangxx=19 lld=19 llvmdev=19 llvm-tools=19 clang-tools=19 compiler-rt=19
    sysroot_linux-64=2.28 libstdcxx-devel_linux-64=16
    "${libraries[@]}" "${tools[@]}" shellcheck=0.11
  )
  # conda-forge has stock but not its headers. These are the tested ones; any of 6.4 will do.
  headers=6.4.3
fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hipshot
pins=$(echo "${packages[*]} libamdhip64-dev=$headers*" | sha256sum | cut -c1-8)
prefix=$cache/sdk-$pins

make_sdk() {
  if ! command -v micromamba >/dev/null; then
    echo "dev: install micromamba (https://mamba.readthedocs.io), which fetches the SDK"
    exit 1
  fi
  echo "dev: setting the SDK up in $prefix"
  local fetched=
  [[ -z $headers ]] || fetched=$("$(dirname "$0")/fetch-hip-headers.sh" "$headers" "${headers%.*}")
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}"
  [[ -z $fetched ]] || cp -r "$fetched"/{include,share} "$prefix"
  touch "$prefix/.complete"
}

mkdir -p "$cache"
exec {lock}>"$cache/sdk.lock"
flock "$lock"
[[ -f $prefix/.complete ]] || make_sdk >&2
echo "$prefix"
