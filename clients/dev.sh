# shellcheck shell=bash
# `./dev clients`. The dev script sources this for its `use_sdk` and `build`.
#
# Debian has built the clients against ROCm 6, so they take the SDK's build of hipshot. They run in the
# ROCm 7.2 root, where Debian's stock 6.4, ROCr and run-time compiler cover those of the SDK.

checks=${root:?}/clients/run.sh
[[ " $* " != *" --help "* ]] || exec "$checks" --help

debian=$("$root/cmake/make-root.sh" llama.cpp-tools-extra llama.cpp-examples libggml0-backend-hip \
  librocprim-tests librocfft0-tests librocblas4-tests libhiprtc6 libhiprtc-builtins6 libllvm21)
use_sdk
build hipshot tiny-llama

covers=()
for library in lib{amdhip64,hiprtc,hiprtc-builtins}.so.6 libhsa-runtime64.so.1; do
  covers+=(--ro-bind "$debian/usr/lib/x86_64-linux-gnu/$library" "$(realpath "${sdk:?}/lib/$library")")
done
home=${build:?}/clients  # for their caches, models and logs

# ROCm 6's run-time compiler, which rocFFT uses, fails on the comgr of 7.2. It takes unstable's own.
comgr=usr/lib/x86_64-linux-gnu/libamd_comgr.so.3
if [[ ! -f $home/comgr/$comgr ]]; then
  "$root/cmake/debian-apt.sh" "$home/apt" unstable download libamd-comgr3
  dpkg-deb -x "$home"/apt/libamd-comgr3_*.deb "$home/comgr"
  rm -r "$home/apt"
fi
covers+=(--ro-bind "$home/comgr/$comgr" "/$(realpath --relative-to="$debian" "$debian/$comgr")")

exec "$root/cmake/in-root.sh" "${covers[@]}" --ro-bind "$debian/packages" /packages \
  --setenv PATH "$build/bin:/usr/bin" --setenv HOME "$home" --unsetenv XDG_CACHE_HOME \
  -- "$checks" "$@"
