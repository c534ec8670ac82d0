# shellcheck shell=bash
# `./dev clients`. The dev script sources this for its `build` and `configure`.

folder=$(dirname "${BASH_SOURCE[0]}")
debian_build=$(dirname "$folder")/build/clients
[[ " $* " != *" --help "* ]] || exec "$folder/run.sh" --help
debian=$("$folder/../cmake/make-root.sh")
build all
# Debian's ROCr has the SDK's soname, but its comgr does not, so the library is built again.
comgr=$debian/usr/lib/x86_64-linux-gnu/cmake/amd_comgr
grep -qs "^amd_comgr_DIR:.*=$comgr$" "$debian_build/CMakeCache.txt" ||
  rm -f "$debian_build/CMakeCache.txt"
configure "$debian_build" --no-warn-unused-cli -Damd_comgr_DIR="$comgr" -DHIPSHOT_EMULATOR=OFF \
  -DHIPSHOT_TESTS=OFF
cmake --build "$debian_build" --parallel "$(nproc)" --target amdhip64 >&2
exec "$folder/in-root.sh" "$folder/run.sh" "$@"
