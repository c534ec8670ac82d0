# shellcheck shell=bash
# What the runtime costs llama.cpp on the host. The emulator skips shader code, so none of this is
# GPU speed. A virtual machine's speed flips between levels, so the runtimes take turns, and each is
# judged by its best round.

rounds=9

# Usage: tokens_per_second RUNTIME
tokens_per_second() {
  on "$1" skip-shaders llama-bench --model deep.gguf --n-gpu-layers 99 --n-prompt 0 --n-gen 512 \
    --threads 1 --repetitions 5 --output jsonl 2>logs/llama-bench.log |
    sed -E 's/.*"avg_ts": ([0-9.]+).*/\1/'
}

# Usage: first_token NAME LAUNCHER...
# Adds the time and the peak resident memory of a process that produces one token to NAME's samples.
first_token() {
  local start=${EPOCHREALTIME/[.,]/}
  command time -f %M -o peak "${@:2}" llama-simple -m small.gguf -n 1 -ngl 99 a \
    >logs/llama-simple.log 2>&1
  echo $(((${EPOCHREALTIME/[.,]/} - start) / 1000)) >>"ms-$1.samples"
  echo $(($(<peak) / 1024)) >>"MiB-$1.samples"
}

least() { sort -g "$1.samples" | sed -n 1p; }

# Usage: row TITLE SAMPLES [BASELINE]
# With a baseline the samples are costs above it, and without one they are rates.
row() {
  paste "$2"-{stock,hipshot}.samples | awk -v title="$1" -v baseline="${3:-}" '
    function better(a, b) { return (baseline == "") == (a > b) ? a : b }
    function gain(stock, ours) { return baseline == "" ? ours / stock : stock / ours }
    {
      $1 -= baseline; $2 -= baseline; ratio = gain($1, $2)
      if (NR == 1) { stock = $1; ours = $2; low = high = ratio }
      stock = better(stock, $1); ours = better(ours, $2)
      if (ratio < low) low = ratio
      if (ratio > high) high = ratio
    }
    END {
      ratio = gain(stock, ours)
      printf "%-42s %7.0f %8.0f %5.1fx %4.1f-%.1f\n", title, stock, ours, ratio, low, high
    }'
}

check_speed() {
  tiny-llama small.gguf --type f32
  write_deep_model
  local round runtime unit baseline emulator
  emulator=$(dirname "$(command -v hipshot)")/../lib/libhipshot-emulator-gpu.so
  rm -f ./*.samples
  for ((round = 0; round < rounds; ++round)); do
    for runtime in stock hipshot; do
      tokens_per_second $runtime >>graphs-$runtime.samples
    done
    for runtime in stock hipshot; do
      GGML_CUDA_DISABLE_GRAPHS=1 tokens_per_second $runtime >>eager-$runtime.samples
    done
    first_token stock hipshot run --stock --emulate=skip-shaders --
    first_token hipshot hipshot run --emulate=skip-shaders --
    # What is not the runtime's: llama.cpp itself, which finds no GPU, and the emulator's libraries.
    first_token baseline env LD_PRELOAD="$emulator" ROCR_VISIBLE_DEVICES=-1
  done

  printf '%-42s %7s %8s %6s %8s\n' "Host overhead, not GPU speed; best of $rounds" \
    stock hipshot ratio spread
  row 'llama-bench with graphs, tokens/s' graphs
  row 'llama-bench without graphs, tokens/s' eager
  for unit in ms MiB; do
    baseline=$(least $unit-baseline)
    row "Share of start-up, $unit above $baseline" $unit "$baseline"
  done
}
