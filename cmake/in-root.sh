#!/usr/bin/env bash
# Usage: in-root.sh [BWRAP_OPTIONS] -- COMMAND [ARGS]
#
# Runs a command with the /usr and /etc of the ROCm 7.2 root, in a user namespace and without a
# network. The machine's other folders keep their paths, but for /opt, where its own ROCm may be.
set -euo pipefail

root=$("$(dirname "$0")/make-root.sh")

options=(--unshare-user --unshare-net --die-with-parent --ro-bind "$root/usr" /usr
  --ro-bind "$root/etc" /etc --setenv PATH /usr/bin --setenv LC_ALL C.UTF-8)
for folder in /*/; do
  folder=${folder%/}
  case $folder in
    /usr | /etc | /opt) ;;
    /bin | /sbin | /lib*) options+=(--symlink "usr$folder" "$folder") ;;
    *) options+=(--dev-bind-try "$folder" "$folder") ;;
  esac
done
for variable in CC CXX CMAKE_PREFIX_PATH HIP_CLANG_PATH HIP_PATH LD_LIBRARY_PATH ROCM_PATH; do
  options+=(--unsetenv "$variable")
done

exec "$root/usr/lib64/ld-linux-x86-64.so.2" --library-path "$root/usr/lib/x86_64-linux-gnu" \
  "$root/usr/bin/bwrap" "${options[@]}" "$@"
