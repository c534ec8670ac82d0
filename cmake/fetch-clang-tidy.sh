#!/usr/bin/env bash
# Puts the pinned clang-tidy in the user's cache folder, and prints its path.
set -euo pipefail

# Newer than the SDK's: from version 22 its checks pass over the declarations of system headers,
# which were three quarters of its time.
version=22

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hipshot
prefix=$cache/clang-tidy-$version

fetch() {
  echo "dev: fetching clang-tidy into $prefix"
  rm -rf "$prefix"
  # The second package has the compiler's own headers.
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "clang-tools=$version" "clang-$version"
  touch "$prefix/.complete"
}

mkdir -p "$cache"
exec {lock}>"$cache/clang-tidy.lock"
flock "$lock"
[[ -f $prefix/.complete ]] || fetch >&2
echo "$prefix/bin/clang-tidy"
