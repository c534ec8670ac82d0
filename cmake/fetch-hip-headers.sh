#!/usr/bin/env bash
# Usage: fetch-hip-headers.sh [--rccl] VERSION...
#
# Puts Debian's HIP headers in the user's cache folder, and prints the prefix that has their
# include/hip and share/hip. They are those of the first VERSION, such as 7.2, that any suite has.
# With --rccl they are RCCL's, in include/rccl, without its library of 370 MB.
set -euo pipefail

# The smallest lists come first.
suites=(experimental stable-backports testing unstable stable oldstable)

name=HIP package=libamdhip64-dev
if [[ $1 == --rccl ]]; then
  name=RCCL package=librccl-dev
  shift
fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hipshot
prefix=$cache/${name,,}-headers-$1
state=$prefix.apt

# Usage: download VERSION SUITE, which fails if the mirror lacks the suite or the suite that version
download() {
  local status=0 apt_failed=100
  "$(dirname "$0")/debian-apt.sh" "$state/$2" "$2" download "$package=$1*" 2>"$state/log" ||
    status=$?
  if ((status != 0 && status != apt_failed)); then
    cat "$state/log"
    exit $status
  fi
  cat "$state/log" >>"$state/logs"
  return $status
}

fetch() {
  local version suite
  rm -rf "$state"
  mkdir "$state"
  for version; do
    for suite in "${suites[@]}"; do
      download "$version" "$suite" || continue
      dpkg-deb -x "$state/$suite"/*.deb "$state/files"
      rm -rf "$state"/files/usr/{lib,share/doc}
      mv "$state/files/usr" "$prefix"
      rm -r "$state"
      return
    done
  done
  echo "dev: the Debian mirror gave no headers of $name $version (see $state/logs); set" \
    "HIPSHOT_DEBIAN_MIRROR to another, or to a snapshot of the archive from October 2026"
  exit 1
}

mkdir -p "$cache"
exec {lock}>"$cache/hip-headers.lock"
flock "$lock"
[[ -d $prefix ]] || fetch "$@" >&2
echo "$prefix"
