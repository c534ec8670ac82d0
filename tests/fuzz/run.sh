#!/usr/bin/env bash
# Usage: tests/fuzz/run.sh SECONDS [TARGET...]
# Fuzzes each target for that long. Corpora and findings stay in build/fuzz/.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
seconds=${1:?give the seconds for each target}
shift
(($#)) || set -- bundle compressed kpack elf metadata printf module
"$root/dev" build fuzz
PATH=$("$root/dev" sdk)/bin:$PATH
modules=$root/build/tests/api/code/modules
mkdir -p "$root/build/fuzz"/{bundle,compressed,kpack,elf,metadata,printf,module}
cd "$root/build/fuzz"

# Usage: compile OUTPUT [OPTIONS]
compile() {
  [[ -f $1 ]] ||
    "$root/dev" hipcc -O2 -w -c --offload-device-only "$root/tests/fuzz/seed.hip" -o "$@"
}

compile bundle/seed --offload-arch=gfx900 --offload-arch=gfx90a
compile compressed/seed --offload-compress
compile elf/seed --no-gpu-bundle-output
cp elf/seed module/seed
cp "$modules"/v[46] bundle
cp "$modules/compressed" compressed
cp "$modules/.kpack/plugin.kpack" kpack
printf '\x82\xabkernel_name\xa1a\xb2kpack_search_paths\x91\xa1b' >kpack/reference
cp "$modules/bare-gfx90a" elf
for object in seed bare-gfx90a; do
  llvm-objcopy --dump-section .note=note "elf/$object" stripped
  tail -c +21 note >"metadata/$object" # after the note's header and owner
done
# A header, and a record with its own format and two arguments.
printf '\x24\0\0\0\0\0\0\0\x90\0\0\0%%5d %%.2s %%f\0\0\0\0\0\x07\0\0\0\0\0\0\0abc\0\0\0\0\0' >printf/seed

for target; do
  "$root/build/bin/hipshot" run --emulate -- "$root/build/bin/fuzz" "--target=$target" \
    -max_total_time="$seconds" -timeout=20 -print_final_stats=1 -artifact_prefix="$target-" "$target"
done
