#!/usr/bin/env bash
# Usage: visible_devices.sh HIPSHOT DESCRIBE_GPUS
# Checks which of three GPUs a program sees, for the ways in which people write the list.
set -euo pipefail
unset HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES

hipshot=$1 describe=$2 status=0
output_with() { env "$@" "$hipshot" run --emulate=gpus=3 -- "$describe" 2>&1 || true; }
addresses_in() { sed -En 's/^GPU [0-9]: hipSuccess //p' <<<"$1"; }
mapfile -t addresses < <(addresses_in "$(output_with)")
((${#addresses[@]} == 3))

# Usage: expect GPUS MESSAGES SETTING...
expect() {
  local output wanted seen
  output=$(output_with "${@:3}")
  wanted=$(for gpu in $1; do echo "${addresses[gpu]}"; done)
  seen=$(addresses_in "$output")
  if [[ $seen != "$wanted" || $(grep -c '^hipshot: ' <<<"$output") != "$2" ]]; then
    echo "With ${*:3}: wanted GPUs [$1] and $2 messages, but got [$seen] and:"
    grep '^hipshot: ' <<<"$output" || true
    status=1
  fi
}

for variable in HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES; do
  for list in '' ' ' '""' "''" -1 '"-1"'; do expect '' 0 "$variable=$list"; done
  for list in '"2,0"' "'2,0'" '"2","0"' ' 2, 0 ' $'2,0\r' '2,0,' '2,0,-1,1'; do
    expect '2 0' 0 "$variable=$list"
  done
  for list in all '2 0' '2;0' '[2,0]' GPU- ,2; do expect '' 1 "$variable=$list"; done
  for list in 2,,0 2,3,0; do expect 2 1 "$variable=$list"; done
done
expect '2 1' 0 HIP_VISIBLE_DEVICES=GPU-e000000000000002,gpu-E000000000000001
expect '' 1 HIP_VISIBLE_DEVICES=GPU-e0  # All three start so.
expect '' 0 HIP_VISIBLE_DEVICES= CUDA_VISIBLE_DEVICES=1
expect 1 0 HIP_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=
exit $status
