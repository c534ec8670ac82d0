#!/usr/bin/env bash
# Usage: portable.sh PACKAGES_FOLDER BUILD_FOLDER SDK HIP7_PREFIX   (run by `./dev package test`)
#
# Inspects the three packages, and then uses them in a root that has glibc 2.28, Python and two
# stand-ins for PyTorch, but neither the checkout nor the SDK. That takes a user namespace.
set -euo pipefail

packages=$1 build=$2 sdk=$3 hip7=$4
source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/package/checks.sh
source "$source/tests/package/checks.sh"

python=${XDG_CACHE_HOME:-$HOME/.cache}/hipshot/package-test
site=/venv/lib/python3.12/site-packages
rocr=libhsa-runtime64.so.1

# Usage: check_binary FILE
check_binary() {
  local found
  found=$(llvm-readelf --needed-libs "$1" | grep -F .so |
    grep -vE ' (lib(c|m|dl|rt|pthread|gcc_s|hsa-runtime64|amdhip64)|ld-linux-x86-64)\.so' || true)
  [[ -z $found ]] || fail "$1 needs $found"
  llvm-readelf --version-info "$1" >versions
  for newest in GLIBC_2.28 GCC_7.0.0; do
    found=$( (echo $newest && grep -oE "\b${newest%_*}_[A-Z0-9_.]+" versions) | sort -V | tail -1 || true)
    [[ $found == "$newest" ]] || fail "$1 needs $found"
  done
  found=$(llvm-nm --dynamic --defined-only --demangle "$1" |
    grep -E ' (fmt::|elf_|gelf_|inflate|ZSTD_|__cxa_|std::)' || true)
  [[ -z $found ]] || fail "$1 exports $found"
}

# Usage: check_prefix PREFIX
check_prefix() {
  ! grep -rlF -e "$source/" -e "$sdk" -e "$hip7" "$1" || fail "those name this machine's folders"
  for file in "$1"/lib/hipshot/{lib/libamdhip64.so.{6,7},lib/libhipshot-*,bin/*} "$1/bin/hipshot"; do
    check_binary "$file"
  done
  for library in fmt zlib zstd msgpack-cxx cli11 nlohmann_json elfutils libstdc++; do
    [[ -n $(ls "$1/share/doc/hipshot/licenses/$library") ]] || fail "$1 lacks $library's licence"
  done
}

# Usage: in_root PROGRAM [ARGS]
in_root() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  unshare --map-root-user --mount sh -ec '
    for folder in dev proc sys; do mount --rbind /$folder root/$folder; done
    mount --bind "$0" root/python
    exec env -i HOME=/tmp PATH=/venv/bin "$(command -v unshare)" --root root "$@"
  ' "$python" "$@"
}

# The packages have no emulator, so it is preloaded by hand. The root has no `env` to do that.
on_emulator() {
  in_root /python/bin/python -c 'import os, sys
os.environ.update(LD_PRELOAD="/lib64/libhipshot-emulator.so", HIPSHOT_EMULATE="gfx90a")
os.execvp(sys.argv[1], sys.argv[1:])' "$@"
}

make_root() {
  [[ -x $python/bin/patchelf ]] || micromamba create --yes --quiet --prefix "$python" \
    --override-channels --channel conda-forge python=3.12 pip patchelf
  mkdir -p root/{dev,proc,sys,tmp,python,lib64}
  cp -a "$sdk"/x86_64-conda-linux-gnu/sysroot/lib64/{ld-,lib{c,m,dl,rt,pthread,util}[.-]}*so* root/lib64
  # What a distribution would have, and the emulator.
  cp "$build"/lib/libhipshot-emulator*.so root/lib64
  LD_LIBRARY_PATH=$sdk/lib ldd root/lib64/libhipshot-emulator-gpu.so "$sdk/lib/libamdhip64.so.6" |
    grep -oP "=> \K\Q$sdk\E/\S+" | grep -vE 'hsa-runtime64|amd_comgr' |
    xargs realpath --no-symlinks | sort -u | xargs cp -t root/lib64
}

# Usage: build_workload FOLDER HIP_PREFIX RUNTIME, which makes a library and a program there
build_workload() {
  mkdir -p "$1"
  clang++ -std=c++20 -fPIC -shared --offload-arch=gfx90a -nogpuinc -nogpulib -no-hip-rt \
    --hip-version=6.4 -include stdlib.h -D__HIP_PLATFORM_AMD__ -I"$source" -I"$2/include" \
    -x hip "$source/tests/package/workload.hip" -x none "$3" -o "$1/libworkload.so"
  clang++ -fPIC -shared -DTHREAD_WORDS=300000 "$source/tests/tools/loader_library.cpp" \
    -DhipInit=firstThreadWord -o "$1/libthread_locals.so"
  # shellcheck disable=SC2016 # The loader expands $ORIGIN.
  clang -x c - -L"$1" -lworkload -lthread_locals -Wl,--allow-shlib-undefined,-rpath,'$ORIGIN' \
    -o "$1/program" <<<'void compute(void); int main(void) { compute(); }'
}

# PyTorch's wheels up to ROCm 7.2 carry ROCm's libraries under bare names. This one has ROCm 6's.
make_bundling_wheel() {
  local lib=root$site/torch/lib file
  build_workload $lib "$sdk" "$sdk/lib/libamdhip64.so.6"
  for file in libamdhip64 libhsa-runtime64 libamd_comgr; do cp "$sdk/lib/$file.so" $lib; done
  for file in "$lib"/lib{amdhip64,workload}.so; do
    # shellcheck disable=SC2016
    "$python/bin/patchelf" --force-rpath --set-rpath '$ORIGIN' "$file"
    for soname in libamdhip64.so.6 $rocr libamd_comgr.so.2; do
      "$python/bin/patchelf" --replace-needed "$soname" "${soname%.*}" "$file"
    done
  done
}

# Later ones reach into a sibling package, and have their kernels in kpack archives.
# Stock 7 needs a newer glibc, so its place is taken by a
# library that has only its name, run path and ROCr.
make_split_wheel() {
  local core=root$site/_rocm_sdk_core/lib lib=root$site/later_torch/lib
  mkdir -p $core
  cp "$sdk/lib/$rocr" $core
  # shellcheck disable=SC2016
  clang -shared -x c /dev/null -x none $core/$rocr -Wl,-soname,libamdhip64.so.7,-rpath,'$ORIGIN' \
    -o $core/libamdhip64.so.7
  build_workload $lib "$hip7" root/tarball/lib/hipshot/lib/libamdhip64.so.7
  "$build/bin/kpack-split" $lib/libworkload.so ../.kpack/torch.kpack
  # shellcheck disable=SC2016
  "$python/bin/patchelf" --force-rpath --set-rpath '$ORIGIN/../../_rocm_sdk_core/lib' $lib/libworkload.so
}

# Usage: result ABI [PREFIX], which prints what the workload of that ABI should
result() {
  local own_rocr=$site/torch/lib/libhsa-runtime64.so
  [[ $1 == 6 ]] || own_rocr=$site/_rocm_sdk_core/lib/$rocr
  echo "sum 42 on glibc 2.28 with ${2:-/venv}/lib/hipshot/lib/libamdhip64.so.$1 $own_rocr."
}

make_root
mkdir root/tarball
tar -xzf "$packages"/*.tar.gz -C root/tarball --strip-components=1
dpkg-deb --raw-extract "$packages"/*.deb root/deb
[[ ! -e root/deb/DEBIAN/shlibs ]] || fail "other packages would take hipshot for stock"
cp "$packages"/*.whl root/tmp
wheel=/tmp/$(basename "$packages"/*.whl)
in_root /python/bin/python -m venv --without-pip /venv
in_root /python/bin/python -m pip --python /venv/bin/python --quiet install --no-index "$wheel"
for prefix in tarball deb/usr; do check_layout root/$prefix; done
for prefix in tarball deb/usr venv; do check_prefix root/$prefix; done
make_bundling_wheel
make_split_wheel

echo "Programs of each ABI, with much static thread-local storage"
for prefix in /venv /tarball /deb/usr; do
  expect "$(result 6 $prefix)" on_emulator $prefix/bin/hipshot run -- $site/torch/lib/program
  expect "$(result 7 $prefix)" on_emulator $prefix/bin/hipshot run -- $site/later_torch/lib/program
done

echo "Python, which opens HIP late, and its children"
open6="ctypes.CDLL('$site/torch/lib/libworkload.so').compute()"
open7="ctypes.CDLL('$site/_rocm_sdk_core/lib/libamdhip64.so.7', ctypes.RTLD_GLOBAL)
ctypes.CDLL('$site/later_torch/lib/libworkload.so').compute()"
cat >root/tmp/serve.py <<EOF
import ctypes, subprocess, sys
$open6
subprocess.run([sys.executable, "-c", """import ctypes; $open7"""], check=True)
EOF
expect "$(result 6)"$'\n'"$(result 7)" on_emulator hipshot run -- python /tmp/serve.py

echo "The other verbs"
expect "with $site/torch/lib/libamdhip64.so " on_emulator hipshot run --stock -- $site/torch/lib/program
expect "hipGraphLaunch" on_emulator hipshot ab --runs 1 -- python -c "import ctypes; $open6"
expect "nodes    2" on_emulator hipshot explain -- python -c "import ctypes; $open7"
expect "$site/_rocm_sdk_core/lib/$rocr" on_emulator hipshot doctor --seconds 0.01

in_root /python/bin/python -m pip --python /venv/bin/python --quiet uninstall --yes hipshot
left=$(find root/venv -path '*hipshot*' -type f)
[[ -z $left ]] || fail "pip left $left behind"
echo "The packages pass."
