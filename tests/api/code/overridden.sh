#!/usr/bin/env bash
# Usage: overridden.sh HIPSHOT hipshot|stock CODE_TESTS
# Owners of the smaller RDNA3 GPUs pass them off as a gfx1100, to run programs that have code for that
# alone. Such a program must fail without the override, and run with it.
set -euo pipefail

run=("$1" run)
[[ $2 == hipshot ]] || run+=(--stock)
cases=("$3" 'every work-item of a grid runs,kernels have scratch*,printf*')

if "${run[@]}" --emulate=gfx1102 -- "${cases[@]}"; then
  echo "a gfx1102 ran the code of a gfx1100 unasked" >&2
  exit 1
fi
for gpu in gfx1101 gfx1102 gfx1103,apu; do
  HSA_OVERRIDE_GFX_VERSION=11.0.0 "${run[@]}" --emulate=$gpu -- "${cases[@]}"
done
# Beside a card, an APU is overridden by the number of its node.
HSA_OVERRIDE_GFX_VERSION_1=11.0.0 "${run[@]}" --emulate=gfx1103,apu -- "${cases[@]}"
