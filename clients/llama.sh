# shellcheck shell=bash
# llama.cpp's results. llama-results stores logits, and with --check fails if a second run's differ
# by more than its own tolerance.

llama_options=(--ctx-size 512 --threads 1 --prompt 'hello world this is a test')

# Usage: on_hipshot_counting EMULATOR_OPTIONS PROGRAM...
# Leaves the output in `output`, and the rest, with a line for each HIP call, in `messages`.
on_hipshot_counting() {
  local status=0
  HIPSHOT_LOG=calls on hipshot "$@" --n-gpu-layers 99 >output 2>messages || status=$?
  grep -av '^hipshot: \[' messages
  return $status
}

calls_of() { grep -ac "^hipshot: \[[^]]*\] $1(" messages; }

# Usage: report EVIDENCE
report() {
  echo "$1, $(calls_of hipGraphLaunch) graph launches, $(calls_of hipGraphExecUpdate) updates"
}

# Usage: logits WITNESS EMULATOR_OPTIONS LLAMA_ARGS..., where the witness is cpu or stock.
logits() {
  local results=(llama-results "${llama_options[@]}" "${@:3}" --output witness.gguf) status=0
  rm -f witness.gguf
  case $1 in
    cpu) "${results[@]}" --device none ;;
    stock) on stock "$2" "${results[@]}" --n-gpu-layers 99 ;;
  esac || return
  on_hipshot_counting "$2" "${results[@]}" --check || status=$?
  # Its logging thread can lose the last lines at exit. The verdict is the exit status.
  report "$(grep -ao 'NMSE=.*' messages || echo 'NMSE=unlogged')"
  return $status
}

# Usage: logits_on_stock EMULATOR_OPTIONS LLAMA_ARGS..., against the CPU's.
logits_on_stock() {
  local results=(llama-results "${llama_options[@]}" "${@:2}" --output witness.gguf)
  rm -f witness.gguf
  "${results[@]}" --device none && on stock "$1" "${results[@]}" --n-gpu-layers 99 --check &&
    echo 'within the tolerance'
}

logits_differ() { ! logits "$@" && grep -q FAIL output; }

# Prints the tokens of a saved session, which follow its magic number, its version and their count.
# The printed text will not do, since llama.cpp's logging thread can lose the end of it at exit.
tokens_of() { od -An -v -w4 -tu4 -j12 -N$((4 * $(od -An -tu4 -j8 -N4 "$1"))) "$1"; }

# Usage: greedy_text EMULATOR_OPTIONS. Past 256 tokens, llama.cpp captures anew and updates its graph.
#
# Strict mode runs here, and allows no finding. llama.cpp's warm-up has a race of its own: it clears
# the attention cache on one stream while another still uses it. llama-results cannot skip that.
greedy_text() {
  local completion=(llama-completion "${llama_options[@]}" --model f32.gguf --ubatch-size 1
    --flash-attn off --temp 0 --predict 260 --ignore-eos --no-warmup --prompt-cache-all)
  rm -f {witness,hipshot}.session
  "${completion[@]}" --prompt-cache witness.session --device none </dev/null &&
    on_hipshot_counting "$1" "${completion[@]}" --prompt-cache hipshot.session </dev/null &&
    cmp <(tokens_of witness.session) <(tokens_of hipshot.session) &&
    report "$(tokens_of hipshot.session | wc -l) equal tokens"
}

# Usage: demands_on RUNTIME LLAMA_ARGS...
# Prints the barriers and the system fences of a whole run. The program's counts come last.
demands_on() {
  on "$1" stats llama-results "${llama_options[@]}" "${@:2}" --output "$1.gguf" \
    --n-gpu-layers 99 >messages 2>&1 || return
  sed -nE 's/.*hipshot-emulator: .* barriers=([0-9]+) .* system_fences=([0-9]+) .*/\1 \2/p' messages |
    tail -n 1
}

# Usage: compare_demands LLAMA_ARGS...
compare_demands() {
  local launches barriers fences stock_barriers stock_fences
  read -r barriers fences < <(HIPSHOT_LOG=calls demands_on hipshot "$@") &&
    launches=$(calls_of hipGraphLaunch) &&
    read -r stock_barriers stock_fences < <(demands_on stock "$@") || return
  echo "barriers $barriers, stock $stock_barriers; system fences $fences, stock $stock_fences"
  # A launch follows new inputs and is waited for, so it has a system fence at each end.
  ((barriers < launches && barriers < stock_barriers && fences <= stock_fences + launches))
}

# A token of this model is a graph of about 450 kernels.
write_deep_model() { tiny-llama deep.gguf --layers 32 --heads 2; }

# Prints what the largest graph of a deep model takes as PM4 buffers. Other encoders average 30 words.
decode_step() {
  local packets dispatches buffers words
  hipshot explain --emulate=gfx1100,skip-shaders -- llama-bench --model deep.gguf --n-gpu-layers 99 \
    --threads 1 --n-prompt 0 --n-gen 16 --repetitions 1 >output || return
  read -r packets dispatches buffers words < <(grep -a 'PM4 buffer' output |
    sed -E 's/PM4//; s/[^0-9]+/ /g' | sort -k2,2n | tail -n 1) || return
  echo "$packets packets; $dispatches kernels in $buffers buffers of $words words in all"
  ((dispatches >= 400 && packets <= 8 && words < 30 * dispatches))
}

any='NMSE=.*' graphs='NMSE=.*, [1-9][0-9]* graph launches.*'
updated='[0-9]{3} equal.*, [1-9][0-9]* updates'
by_token=(--ubatch-size 1 --flash-attn off) small=(--model f32.gguf)

check_llama_on_gfx90a() {
  local format
  expect 'llama.cpp: wrong logits are refused, with shaders skipped' "$any" \
    logits_differ cpu skip-shaders "${small[@]}" "${by_token[@]}"
  for format in base 3 4; do
    HIPSHOT_DISPATCH_FORMAT=$format expect "llama.cpp logits: dispatch format $format" "$graphs" \
      logits cpu seed=1 "${small[@]}" "${by_token[@]}"
  done
  expect 'llama.cpp logits: two GPUs' "$graphs" \
    logits cpu seed=2,gpus=2 "${small[@]}" "${by_token[@]}"
  expect 'llama.cpp: no barrier in a graph, and the fences' 'barriers .*' \
    compare_demands "${small[@]}" "${by_token[@]}"
  expect 'llama.cpp text: strict mode' "$updated" greedy_text strict,seed=3
  expect 'llama.cpp text: strict mode, two GPUs' "$updated" greedy_text strict,seed=2,gpus=2
  GGML_CUDA_DISABLE_GRAPHS=1 expect 'llama.cpp logits: no graphs' 'NMSE=.*, 0 graph launches.*' \
    logits cpu seed=1 "${small[@]}" "${by_token[@]}"
  expect 'llama.cpp logits: flash attention' "$graphs" \
    logits cpu seed=1 "${small[@]}" --ubatch-size 1 --flash-attn on
  expect 'llama.cpp logits: f16, the prompt in one batch' "$any" \
    logits cpu seed=1 --model f16.gguf --flash-attn off
  expect 'llama.cpp: hipshot trace' '\d+ events.*' traced llama-trace.json gpus=1 \
    llama-results "${llama_options[@]}" "${small[@]}" "${by_token[@]}" --output traced.gguf --n-gpu-layers 99
  expect "llama-bench: hipshot ab reads its table" '^tg32: .*' \
    hipshot ab --emulate=skip-shaders --figure t/s -- llama-bench "${small[@]}" --n-gpu-layers 99 \
    --threads 1 --n-prompt 32 --n-gen 32
  # Quantised activations round differently on the CPU, and stock too is past the tolerance.
  expect "llama.cpp logits: q8_0, against stock's" "$graphs" \
    logits stock seed=1 --model q8_0.gguf "${by_token[@]}"
}

# Usage: check_llama_in_pm4 TITLE
check_llama_in_pm4() {
  expect "$1: logits" "$graphs" logits cpu gfx1100,seed=1 "${small[@]}" "${by_token[@]}"
  expect "$1: text in strict mode" "$updated" greedy_text gfx1100,strict,seed=2
  expect "$1: flash attention" "$graphs" \
    logits cpu gfx1100,seed=1 "${small[@]}" --ubatch-size 1 --flash-attn on
  expect "$1: a decode step of 32 layers" '\d+ packets.*' decode_step
}

check_llama_on_radeon() {
  local gpu=gfx1100,seed=1 title='llama.cpp on gfx1100'
  expect "$title: logits on stock" 'within.*' logits_on_stock $gpu "${small[@]}" "${by_token[@]}"
  expect "$title: logits" "$graphs" logits cpu $gpu "${small[@]}" "${by_token[@]}"
  expect "$title: text in strict mode" "$updated" greedy_text gfx1100,strict,seed=3
  expect "$title: flash attention" "$graphs" \
    logits cpu $gpu "${small[@]}" --ubatch-size 1 --flash-attn on
  HIPSHOT_PUBLISH=pm4 check_llama_in_pm4 "$title, pm4"
  expect "$title: f32, the prompt in one batch" "$any" logits cpu $gpu "${small[@]}" --flash-attn off
  # Left to itself, llama.cpp sums these in halves on a Radeon, which is just past its own tolerance.
  local -x GGML_CUDA_CUBLAS_COMPUTE_TYPE=f32
  expect "$title: f16, the prompt in one batch" "$any" logits cpu $gpu --model f16.gguf --flash-attn off
  expect "$title: f16 in one batch, flash attention" "$any" logits cpu $gpu --model f16.gguf --flash-attn on
  expect "$title: q8_0, against stock's" "$graphs" logits stock $gpu --model q8_0.gguf "${by_token[@]}"
  expect "$title: q8_0 in one batch, against stock's" "$any" logits stock $gpu --model q8_0.gguf --flash-attn off

  gpu=gfx1103,apu,seed=1 title='llama.cpp on an overridden APU'
  local -x HSA_OVERRIDE_GFX_VERSION=11.0.0
  expect "$title: logits on stock" 'within.*' logits_on_stock $gpu "${small[@]}" "${by_token[@]}"
  expect "$title: logits" "$graphs" logits cpu $gpu "${small[@]}" "${by_token[@]}"
}

check_llama() {
  tiny-llama f32.gguf --type f32
  tiny-llama f16.gguf --type f16 --heads 2
  tiny-llama q8_0.gguf --type q8_0 --heads 4
  write_deep_model
  check_llama_on_radeon
  check_llama_on_gfx90a
}
