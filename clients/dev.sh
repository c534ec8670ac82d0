# shellcheck shell=bash
# `./dev clients`. The dev script sources this for its `use_sdk` and `build`.
#
# All clients run in the ROCm 7.2 root, on the build of hipshot for the ROCm that Debian has built
# them against. Each group is set up only if one of its checks is asked for.

checks=${root:?}/clients/run.sh
[[ " $* " != *" --help "* ]] || exec "$checks" --help

# Usage: run_checks DEBIAN_ROOT BUILD_FOLDER [BWRAP_OPTIONS] -- COMMAND...
# The home folder is for the clients' caches, models and logs. What they leave in /dev/shm goes too.
run_checks() {
  "$root/cmake/in-root.sh" --ro-bind "$1/packages" /packages --tmpfs /dev/shm \
    --setenv PATH "$2/bin:/usr/bin" --setenv HOME "$2/clients" --unsetenv XDG_CACHE_HOME "${@:3}" ||
    status=$?
}

# These take the SDK's build, where Debian's stock 6.4, ROCr and run-time compiler cover the SDK's.
on_rocm6() {
  local debian library covers=()
  local -a wanted=("$@")
  [[ $1 != -- ]] || wanted=(llama)
  debian=$({ "$checks" --packages "${wanted[@]}" && echo libhiprtc6 libhiprtc-builtins6 libllvm21; } |
    xargs "$root/cmake/make-root.sh")
  use_sdk
  build hipshot tiny-llama

  for library in lib{amdhip64,hiprtc,hiprtc-builtins}.so.6 libhsa-runtime64.so.1; do
    covers+=(--ro-bind "$debian/usr/lib/x86_64-linux-gnu/$library" "$(realpath "${sdk:?}/lib/$library")")
  done

  # ROCm 6's run-time compiler, which rocFFT uses, fails on the comgr of 7.2. It takes unstable's own.
  local home=${build:?}/clients comgr=usr/lib/x86_64-linux-gnu/libamd_comgr.so.3
  if [[ ! -f $home/comgr/$comgr ]]; then
    "$root/cmake/debian-apt.sh" "$home/apt" unstable download libamd-comgr3
    dpkg-deb -x "$home"/apt/libamd-comgr3_*.deb "$home/comgr"
    rm -r "$home/apt"
  fi
  covers+=(--ro-bind "$home/comgr/$comgr" "/$(realpath --relative-to="$debian" "$debian/$comgr")")
  run_checks "$debian" "$build" "${covers[@]}" -- "$checks" "$@"
}

on_rocm7() {
  local debian programs=(hipshot captured_calls)
  debian=$("$checks" --packages "$@" | xargs "$root/cmake/make-root.sh")
  [[ " $* " != *" rccl "* ]] || programs+=(rccl-scenarios tensor_parallel)
  "$root/dev" rocm7 build "${programs[@]}"
  run_checks "$debian" "$root/build/rocm7" -- "$checks" "$@"
}

status=0
if [[ ${1:-} == -- ]]; then
  on_rocm6 "$@"
  exit "$status"
fi
for_rocm6=$("$checks" --choose 6 "$@")
for_rocm7=$("$checks" --choose 7 "$@")
# shellcheck disable=SC2086 # These are lists of names.
{
  [[ -z $for_rocm6 ]] || on_rocm6 $for_rocm6
  [[ -z $for_rocm7 ]] || on_rocm7 $for_rocm7
}
exit "$status"
