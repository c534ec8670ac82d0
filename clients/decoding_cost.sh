# shellcheck shell=bash
# What a token of examples/tensor_parallel.hip costs the host, and asks of the GPU. The emulator skips
# shader code, so none of this is GPU speed.

# Usage: decode_tokens RUNTIME RANKS SLOW TOKENS
# Prints the packets and the barriers of all ranks, the median rank's launch in microseconds, and the
# largest rank's peak resident memory in KiB.
decode_tokens() {
  on "$1" "gpus=$2,gfx942,xgmi,skip-shaders,stats,slow=$3" \
    time -f %M -o peak tensor_parallel "$2" "$4" >messages 2>&1 || {
    cat messages >&2
    return 1
  }
  echo "$(sum_of base format3 format4 barriers) $(sum_of barriers)" \
    "$(grep -aoP 'median launch \K[\d.]+' messages | sort -g | sed -n "$(($2 / 2))p") $(<peak)"
}

# Usage: cost_of_token RUNTIME RANKS SLOW
# Prints the same for one token of one rank. Two runs are subtracted, which leaves out start-up and
# the launches before a schedule has been learnt.
cost_of_token() {
  local few=20 many=220
  { decode_tokens "$@" $few && decode_tokens "$@" $many; } >runs || return
  awk -v tokens=$(($2 * (many - few))) '
    function each(count) { return int(count / tokens + 0.5) }
    NR == 2 { printf "%d %d %.2f %.0f\n", each($1 - packets), each($2 - barriers), $3, $4 / 1024 }
    { packets = $1; barriers = $2 }' runs
}

# Usage: compare_tokens RANKS SLOW, which adds to `table`, and sets `stock` and `ours`.
compare_tokens() {
  read -ra stock < <(cost_of_token stock "$@") || return
  read -ra ours < <(cost_of_token hipshot "$@") || return
  local index titles=('packets per token' 'barriers per token' 'host us per launch' 'peak resident MiB')
  for index in "${!titles[@]}"; do
    printf '%-42s %8s %8s\n' "$1 ranks, slow=$2: ${titles[index]}" "${stock[index]}" \
      "${ours[index]}" >>table
  done
  echo "barriers ${ours[1]}, stock ${stock[1]}"
}

# Usage: asks_less RANKS
asks_less() { compare_tokens "$1" 0 && ((ours[0] < stock[0] && ours[1] < stock[1])); }

check_decoding_cost() {
  local ranks stock ours
  printf '\n%-42s %8s %8s\n' 'tensor_parallel, for each rank' stock hipshot >table
  for ranks in 2 8; do
    expect "tensor_parallel $ranks: fewer barriers than stock" 'barriers .*' asks_less $ranks
  done
  # Here the branches overlap, and stay apart. The counts are only shown, since stock leaves out a
  # barrier whenever a busy host falls behind the GPU.
  expect 'tensor_parallel 2: counts on a slow GPU' 'barriers .*' compare_tokens 2 50
  cat table
}
