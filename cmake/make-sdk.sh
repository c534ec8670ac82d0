#!/usr/bin/env bash
# Makes the pinned SDK in the user's cache folder, without root, and prints its prefix.
set -euo pipefail

packages=(
  hip-runtime-amd=6.3.3 rocm-device-libs=6.4.3
  clangxx=19 lld=19 llvmdev=19 llvm-tools=19 clang-tools=19 compiler-rt=19
  libstdcxx-devel_linux-64=16 catch2=3 fmt=12 cli11=2 nlohmann_json=3 zstd=1.5 zlib=1
  cmake=4 ninja=1 ccache=4 shellcheck=0.11
)
# conda-forge has stock but not its headers. Debian testing has them.
headers_suite=forky
headers_package='libamdhip64-dev=6.4.3*'
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hipshot
pins=$(echo "${packages[*]} $headers_package" | sha256sum | cut -c1-8)
prefix=$cache/sdk-$pins

fail() {
  echo "dev: $*" >&2
  exit 1
}

# The URI of the first Debian archive among the machine's apt sources.
debian_mirror() {
  # shellcheck disable=SC2016 # The $(...) is apt's own syntax.
  apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -E '/debian/?$' | head -n 1
}

# Apt works in a private state folder, so the machine's packages and lists stay as they are.
install_headers() {
  local state=$prefix/.apt
  mkdir -p "$state"/{lists,archives}/partial
  echo "deb [signed-by=$keyring] $1 $headers_suite main" >"$state/sources.list"
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state"
    -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update --error-on=any
  (cd "$state" && "${apt[@]}" download "$headers_package")
  dpkg-deb -x "$state"/*.deb "$state/root"
  mkdir -p "$prefix/share/hip"
  cp -r "$state/root/usr/include/hip" "$prefix/include/"
  cp "$state/root/usr/share/hip/version" "$prefix/share/hip/"
  rm -r "$state"
}

make_sdk() {
  command -v micromamba >/dev/null ||
    fail "install micromamba (https://mamba.readthedocs.io), which fetches the SDK"
  command -v apt-get >/dev/null && [[ -f $keyring ]] ||
    fail "install apt and debian-archive-keyring, which fetch HIP's headers"
  local mirror
  mirror=$(debian_mirror) ||
    fail "add a Debian mirror to apt's sources, or install ROCm and build with plain CMake"
  echo "dev: setting the SDK up in $prefix" >&2
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}"
  install_headers "$mirror"
  touch "$prefix/.complete"
}

mkdir -p "$cache"
exec {lock}>"$cache/sdk.lock"
flock "$lock"
[[ -f $prefix/.complete ]] || make_sdk >&2
echo "$prefix"
