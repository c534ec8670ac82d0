#!/usr/bin/env bash
# Makes the pinned SDK in the user's cache folder, without root, and prints its prefix.
set -euo pipefail

packages=(
  hip-runtime-amd=6.3.3 rocm-device-libs=6.4.3
  clangxx=19 lld=19 llvmdev=19 llvm-tools=19 clang-tools=19 compiler-rt=19
  sysroot_linux-64=2.28 libstdcxx-devel_linux-64=16
  catch2=3 fmt=12 cli11=2 nlohmann_json=3 msgpack-cxx=7 zstd=1.5 zstd-static=1.5 zlib=1
  cmake=4 ninja=1 ccache=4 shellcheck=0.11
)
# conda-forge has stock but not its headers. Debian testing has them.
headers_package='libamdhip64-dev=6.4.3*'

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hipshot
pins=$(echo "${packages[*]} $headers_package" | sha256sum | cut -c1-8)
prefix=$cache/sdk-$pins

make_sdk() {
  if ! command -v micromamba >/dev/null; then
    echo "dev: install micromamba (https://mamba.readthedocs.io), which fetches the SDK"
    exit 1
  fi
  echo "dev: setting the SDK up in $prefix"
  local state=$prefix.apt
  rm -rf "$prefix" "$state"
  "$(dirname "$0")/debian-testing.sh" "$state" download "$headers_package"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}"
  dpkg-deb -x "$state"/*.deb "$state/root"
  mkdir -p "$prefix/share/hip"
  cp -r "$state/root/usr/include/hip" "$prefix/include/"
  cp "$state/root/usr/share/hip/version" "$prefix/share/hip/"
  rm -r "$state"
  touch "$prefix/.complete"
}

mkdir -p "$cache"
exec {lock}>"$cache/sdk.lock"
flock "$lock"
[[ -f $prefix/.complete ]] || make_sdk >&2
echo "$prefix"
