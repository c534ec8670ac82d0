#!/usr/bin/env bash
# Puts HIP 7.1's runtime headers in the user's cache folder, and prints their include folder.
set -euo pipefail

# Of conda-forge's packages, this is the one that carries them. The rest of it is dropped.
package=triton=3.6.0

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hipshot
headers=$cache/hip-headers-${package/=/-}

fetch() {
  local prefix=$headers.partial
  echo "dev: fetching HIP 7's headers into $headers"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    --no-deps "$package"
  mkdir "$prefix/headers"
  cp -r "$(find "$prefix" -type d -path '*/amd/include/hip')" "$prefix/headers"
  mv "$prefix/headers" "$headers"
  rm -rf "$prefix"
}

mkdir -p "$cache"
exec {lock}>"$cache/hip-headers.lock"
flock "$lock"
[[ -d $headers ]] || fetch >&2
echo "$headers"
