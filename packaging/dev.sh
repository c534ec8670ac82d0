# shellcheck shell=bash disable=SC2154 # ../dev sources this file, with its variables and functions.
# `./dev package [test]`: builds both ABIs, and writes the packages to build/packages/.

if [[ $* != "" && $* != test ]]; then
  echo "Usage: ./dev package [test]" >&2
  exit 2
fi

headers7=$("$root/cmake/fetch-hip-headers.sh" 7.2)
build7=$build/package7
build amdhip64-portable hipshot-portable
configure "$build7" -DHIPSHOT_HIP_HEADERS="$headers7/include" -DHIPSHOT_EMULATOR=OFF \
  -DHIPSHOT_TESTS=OFF
compile "$build7" amdhip64-portable hipshot-probe-portable

"$root/packaging/pack.sh" "$root/build/packages" "$sdk" "$build/portable" "$build7/portable"
if [[ $* == test ]]; then
  build hipshot_emulator kpack-split
  "$root/tests/package/portable.sh" "$root/build/packages" "$build" "$sdk" "$headers7"
fi
