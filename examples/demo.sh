#!/usr/bin/env bash
# Runs one build of branching_graph on stock and on hipshot, and prints a comparison.
# Usage: demo.sh HIPSHOT PROGRAM [--emulate]
set -euo pipefail

hipshot=$1 program=$2 emulate=${3:-}
declare -A result packets microseconds
status=0

# Usage: run_on RUNTIME EMULATOR_OPTIONS MODE. Sets `output`, and shows it if the program fails.
run_on() {
  local -a flags=()
  [[ $1 == hipshot ]] || flags+=(--stock)
  [[ -z $emulate ]] || flags+=("--emulate=$2")
  output=$(timeout 120 "$hipshot" run "${flags[@]}" -- "$program" "$3" 2>&1) && return
  printf 'demo: the program failed on %s with status %s:\n%s\n' "$1" "$?" "$output" >&2
  status=1
}

row() { printf '%-28s %22s %22s\n' "$@"; }

packet_row() {
  local -a counts=()
  for runtime in stock hipshot; do
    [[ ${packets[$runtime]} =~ \ $2=([0-9]+) ]] || true
    counts+=("${BASH_REMATCH[1]:--}")
  done
  row "$1" "${counts[@]}"
}

if [[ -n $emulate ]]; then
  echo "There is no AMD GPU here, so the program runs on an emulated one, below the real ROCr."
fi
for runtime in stock hipshot; do
  run_on "$runtime" stats check
  result[$runtime]=$(sed -n 's/^result: //p' <<<"$output")
  packets[$runtime]=$(sed -n 's/^hipshot-emulator://p' <<<"$output")
  [[ ${result[$runtime]} == *"(correct)" ]] || status=1
done
# Runs alternate and the lowest median counts, since a busy machine only ever adds time.
for runtime in stock hipshot stock hipshot stock hipshot; do
  ((status == 0)) || break
  run_on "$runtime" skip-shaders time
  microseconds[$runtime]=$({
    sed -n 's/^host time per launch: \(.*\) us/\1/p' <<<"$output"
    echo "${microseconds[$runtime]:-inf}"
  } | LC_ALL=C sort -g | sed -n 1p)
done

echo
row "" stock hipshot
row result "${result[stock]:-none}" "${result[hipshot]:-none}"
if [[ -n $emulate ]]; then
  packet_row "base dispatch packets" base
  packet_row "format 3 dispatch packets" format3
  packet_row "format 4 dispatch packets" format4
  packet_row "barrier packets" barriers
fi
((status == 0)) || exit "$status"
row "host time per launch" "${microseconds[stock]} us" "${microseconds[hipshot]} us"
if [[ -n $emulate ]]; then
  echo
  echo "Packets are those of the whole checked run: start-up and three launches. The time is that of"
  echo "the hipGraphLaunch call, with shader code skipped; it says nothing of a GPU's speed. It needs"
  echo "two idle cores: on a busy machine, stock's time comes out many times too high."
fi
