#!/usr/bin/env bash
# Usage: consume.sh installed|fetched SOURCE_FOLDER BUILD_FOLDER VERSION ROCM_LIBRARY_FOLDER
set -euo pipefail

way=$1 source=$2 build=$3 version=$4 rocm_libraries=$5
# shellcheck source=tests/package/checks.sh
source "$source/tests/package/checks.sh"
cp -r "$source/tests/package/consumer" "$source/examples" .
demo=$build/bin/branching_graph

# Usage: configure BUILD_FOLDER [CMAKE_ARGS]
configure() {
  cmake --log-level=WARNING -C "$build/tests/package/toolchain.cmake" -S consumer -B "$@" \
    -DDEMO_SOURCE="$scratch/examples/branching_graph.hip"
}

# A linked program gets hipshot by itself, even with stock in the search path. Only hipshot logs.
# Usage: check_programs FOLDER EMULATOR
check_programs() {
  local stock_first=(env LD_LIBRARY_PATH="$rocm_libraries")
  expect "$version hipSuccess" "${stock_first[@]}" "$1/version"
  expect "] hipGraphLaunch" "${stock_first[@]}" HIPSHOT_LOG=calls LD_PRELOAD="$2" "$1/demo" check
}

installed() {
  cmake --install "$build" --prefix first-place >/dev/null
  check_layout first-place
  [[ -f first-place/lib/hipshot/lib/libamdhip64.so ]] || fail "the library was not installed"
  ! grep -rlF -e "$build/" -e "$source/include" first-place || fail "those lead back to the checkout"
  mv first-place prefix
  expect "Every run succeeded" prefix/bin/hipshot ab --emulate --runs 1 --same-output -- "$demo" check
  expect "$scratch/prefix/lib/hipshot/lib/libamdhip64" prefix/bin/hipshot doctor --emulate --seconds 0

  local emulator=$scratch/prefix/lib/hipshot/lib/libhipshot-emulator.so
  configure by-cmake -DCMAKE_PREFIX_PATH="$scratch/prefix"
  cmake --build by-cmake
  check_programs by-cmake "$emulator"

  local -a flags
  read -ra flags < <(PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig pkg-config --cflags --libs hipshot)
  mkdir by-pkg-config
  "$CXX" consumer/version.cpp "${flags[@]}" -o by-pkg-config/version
  "$CXX" "$(find by-cmake -name branching_graph.hip.o)" "${flags[@]}" -o by-pkg-config/demo
  check_programs by-pkg-config "$emulator"
}

# The repository holds the sources as they are now, committed or not.
fetched() {
  local git=(git -C "$source" --git-dir="$scratch/hipshot.git" --work-tree=.)
  git init --quiet --bare --initial-branch=main hipshot.git
  "${git[@]}" add CMakeLists.txt CHANGELOG.md LICENSE README.md cmake docs include src
  "${git[@]}" -c user.name=test -c user.email=test@localhost commit --quiet --no-gpg-sign -m Snapshot

  local -a options=(-DHIPSHOT_URL="file://$scratch/hipshot.git" -DCHECKOUT="$scratch/checkout")
  configure fetching "${options[@]}"
  # ccache knows a source by its path from the build folder, and fetching clears the checkout.
  export CCACHE_BASEDIR=$scratch/checkout
  configure checkout/build "${options[@]}" -DFETCHCONTENT_SOURCE_DIR_HIPSHOT="$scratch/checkout"
  cmake --build checkout/build --parallel "$(nproc)"
  check_programs checkout/build "$build/lib/libhipshot-emulator.so"
}

case $way in
  installed) installed ;;
  fetched) fetched ;;
  *) fail "no way is called $way" ;;
esac
