#!/usr/bin/env bash
# Usage: in-root.sh COMMAND [ARGS]
#
# Runs a command on Debian testing's /usr, in a user namespace and without a network. The checkout
# and the SDK keep their paths, so everything in build/ runs as it is. Debian's ROCm covers the
# SDK's, and the hipshot that `./dev clients` links to Debian's comgr covers the usual one.
set -euo pipefail

checkout=$(realpath "$(dirname "$0")/..")
root=$("$checkout/clients/make-root.sh")
sdk=$("$checkout/cmake/make-sdk.sh")
libraries=$root/usr/lib/x86_64-linux-gnu
home=$checkout/build/clients/home
mkdir -p "$home"

covers=()
for library in lib{amdhip64,hiprtc,hiprtc-builtins}.so.6 libhsa-runtime64.so.1; do
  covers+=(--ro-bind "$libraries/$library" "$(realpath "$sdk/lib/$library")")
done

exec "$root/lib64/ld-linux-x86-64.so.2" --library-path "$libraries" "$root/usr/bin/bwrap" \
  --unshare-user --unshare-net --die-with-parent --proc /proc --dev /dev --tmpfs /tmp \
  --ro-bind /sys /sys --ro-bind "$root/usr" /usr --ro-bind "$root/etc" /etc \
  --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
  --ro-bind "$root/versions" /versions   --bind "$checkout" "$checkout" --ro-bind "$sdk" "$sdk" "${covers[@]}" \
  --ro-bind "$checkout"/build/{clients/,}lib/libamdhip64.so.6 \
  --setenv PATH "$checkout/build/bin:/usr/bin:$sdk/bin" --setenv HOME "$home" \
  --unsetenv XDG_CACHE_HOME --unsetenv TMPDIR -- "$@"
