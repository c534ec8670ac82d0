# shellcheck shell=bash
# What the runtime costs llama.cpp on the host. The emulator skips shader code, so none of this is
# GPU speed. The runtimes take turns, since a virtual machine's speed drifts.

rounds=7

# Usage: median FILE COLUMN
median() { cut -d ' ' -f "$2" "$1" | sort -g | sed -n "$((rounds / 2 + 1))p"; }

tokens_per_second() {
  on "$1" skip-shaders llama-bench --model deep.gguf --n-gpu-layers 99 --n-prompt 0 --n-gen 512 \
    --threads 1 --repetitions 5 --output jsonl 2>logs/llama-bench.log |
    sed -E 's/.*"avg_ts": ([0-9.]+).*/\1/'
}

# Usage: first_token LAUNCHER...
# Prints the milliseconds and the peak resident MiB of a process that produces one token.
first_token() {
  local start=${EPOCHREALTIME/[.,]/}
  command time -f %M -o peak "$@" llama-simple -m small.gguf -n 1 -ngl 99 a \
    >logs/llama-simple.log 2>&1
  echo "$(((${EPOCHREALTIME/[.,]/} - start) / 1000)) $(($(<peak) / 1024))"
}

# Usage: row TITLE STOCK HIPSHOT RATIO_EXPRESSION TARGET
row() {
  awk -v title="$1" -v stock="$2" -v hipshot="$3" -v target="$5" "BEGIN {
    printf \"%-44s %8.0f %8.0f %6.1fx %6.1fx%s\n\", title, stock, hipshot, $4, target,
      $4 < target ? \"  missed\" : \"\"
  }"
}

# Usage: time_llama BUILD_FOLDER
time_llama() {
  tiny-llama small.gguf --type f32
  tiny-llama deep.gguf --layers 32 --heads 2
  local round runtime emulator=$1/lib/libhipshot-emulator-gpu.so
  rm -f ./*.samples
  for ((round = 0; round < rounds; ++round)); do
    for runtime in stock hipshot; do
      tokens_per_second $runtime >>graphs-$runtime.samples
      GGML_CUDA_DISABLE_GRAPHS=1 tokens_per_second $runtime >>eager-$runtime.samples
    done
    first_token hipshot run --stock --emulate=skip-shaders -- >>start-stock.samples
    first_token hipshot run --emulate=skip-shaders -- >>start-hipshot.samples
    # What is not the runtime's: llama.cpp itself, which finds no GPU, and the emulator's libraries.
    first_token env LD_PRELOAD="$emulator" >>start-neither.samples
    first_token env LD_PRELOAD="$emulator:libamd_comgr.so.3" >>start-comgr.samples
  done

  printf '%-44s %8s %8s %7s %7s\n' "Host overhead, not GPU speed; median of $rounds" \
    stock hipshot ratio target
  row 'llama-bench with graphs, tokens/s' "$(median graphs-stock.samples 1)" \
    "$(median graphs-hipshot.samples 1)" 'hipshot / stock' 5
  row 'llama-bench without graphs, tokens/s' "$(median eager-stock.samples 1)" \
    "$(median eager-hipshot.samples 1)" 'hipshot / stock' 2.5
  local column rest units=('' ms MiB)
  for column in 1 2; do
    rest=$(median start-neither.samples $column)
    row "Share of start-up, ${units[column]} above $rest" \
      $(($(median start-stock.samples $column) - rest)) \
      $(($(median start-hipshot.samples $column) - rest)) 'stock / hipshot' 4
    echo "  of which merely loading comgr: $(($(median start-comgr.samples $column) - rest))"
  done
}
