# shellcheck shell=bash
# What ./dev builds with: the machine's own ROCm and compiler, or else the pinned SDK. Each use_*
# function sets `rocm`, the prefix of ROCm, and `toolchain`, the options that CMake gets.

export CCACHE_BASEDIR=${root:?} CCACHE_NOHASHDIR=1

has_gpu() { [[ -e /dev/kfd ]]; }

# Usage: architectures SEPARATOR [FURTHER_GPU...]
# Prints the GPUs that HIP programs are compiled for: the emulated one, and the machine's own.
architectures() {
  {
    printf '%s\n' gfx90a "${@:2}"
    ! has_gpu || "$clang_folder/amdgpu-arch"
  } | sort -u | paste -sd "$1"
}

# Prints the prefix of the machine's ROCm, and fails if it has none that hipshot builds against.
installed_rocm() {
  local hipconfig
  [[ -z ${HIPSHOT_PINNED_SDK:-} ]] &&
    hipconfig=$(PATH=${ROCM_PATH:+$ROCM_PATH/bin:}$PATH:/opt/rocm/bin command -v hipconfig) &&
    [[ $("$hipconfig" --version) =~ ^(6\.4|7\.[1-9][0-9]*)\. ]] && "$hipconfig" --rocmpath
}

# Usage: use_prefix PREFIX, for the programs and libraries of conda-forge that are there
use_prefix() {
  export PATH=$1/bin:$PATH
  toolchain+=(-DHIPSHOT_CXX_LIBRARY="$1/lib/libstdc++.so.6")
}

# On a machine with ROCm, build/ belongs to that ROCm, so the SDK gets a folder of its own.
use_sdk() {
  [[ -z ${sdk:-} ]] || return 0
  ! installed_rocm >/dev/null || build+=/sdk
  sdk=$("$root/cmake/make-sdk.sh")
  rocm=$sdk clang_folder=$sdk/bin
  toolchain=(-DCMAKE_CXX_COMPILER="$sdk/bin/clang++" -DCMAKE_COMPILE_WARNING_AS_ERROR=ON)
  use_prefix "$sdk"
}

# The machine's own tools and libraries serve if CMake is content with them. Otherwise they are
# fetched, without any part of ROCm, and the build folder remembers that.
use_installed_rocm() {
  clang_folder=$("$rocm/bin/hipconfig" --hipclangpath) toolchain=()
  mkdir -p "$build"
  if ! grep -qs '^HIPSHOT_CXX_LIBRARY:.*=.' "$build/CMakeCache.txt"; then
    configure "$build" &>"$build/configure.log" && return
    echo "dev: the machine lacks a tool or library (see $build/configure.log)" >&2
  fi
  local tools
  tools=$("$root/cmake/make-sdk.sh" --without-rocm)
  use_prefix "$tools"
  toolchain+=(-DCMAKE_PREFIX_PATH="$tools")
  export LDFLAGS="-L$tools/lib -Wl,-rpath,$tools/lib"  # Its libraries need its libstdc++.
}

use_any_toolchain() {
  [[ -z ${rocm:-} ]] || return 0
  if rocm=$(installed_rocm); then use_installed_rocm; else use_sdk; fi
}

# Usage: configure FOLDER [CMAKE_ARGS]
configure() {
  # A build folder remembers its compiler, so one from another ROCm is configured afresh.
  if ! grep -qsxF "ROCM_PATH:PATH=$rocm" "$1/CMakeCache.txt" || [[ ! -f $1/build.ninja ]]; then
    local launcher
    ! command -v ccache >/dev/null || launcher=ccache
    rm -f "$1/build.ninja"
    cmake --fresh --log-level=WARNING -S "$root" -B "$@" -G Ninja -DROCM_PATH="$rocm" \
      "${toolchain[@]}" -DCMAKE_{CXX,HIP}_COMPILER_LAUNCHER="${launcher:-}" \
      -DCMAKE_HIP_ARCHITECTURES="$(architectures ';')" >&2
  fi
}

# Usage: compile FOLDER TARGET...
compile() {
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:2}" >&2
}
