# shellcheck shell=bash
# RCCL's results, on stock and on hipshot. Every process takes seconds to load RCCL, so the rows cover
# each value of each dimension, and not every combination.

# Usage: scenarios RUNTIME EMULATOR_OPTIONS LAYOUT RANKS SCENARIO...
scenarios() { on "$1" "gpus=$4,$2" rccl-scenarios "${@:3}"; }

# Prints the matches of a pattern in RCCL's own logs, each once, with commas between.
logged() { cat rccl.*.log | grep -aoP "$1" | sort -u | paste -sd,; }

# Usage: collectives RUNTIME EMULATOR_OPTIONS LAYOUT RANKS
# Prints the protocols and the transports that RCCL says it took. On hipshot, strict mode must find
# nothing. It does find stock's missing fences.
collectives() {
  local options=$2
  [[ $1 == stock ]] || options+=,strict,seed=$((++seed))
  rm -f rccl.*.log
  NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,TUNING NCCL_DEBUG_FILE=rccl.%p.log \
    scenarios "$1" "$options" "$3" "$4" collectives || return
  echo "$(logged ' Bytes -> Algo \w+ proto \K\w+') by $(logged ' via \K(P2P|SHM|NET/Socket)')"
}

# Usage: expect_collectives EMULATOR_OPTIONS LAYOUT RANKS TRANSPORTS [PROTOCOL]
expect_collectives() {
  local -x NCCL_PROTO
  [[ -z ${5:-} ]] || NCCL_PROTO=$5
  on_both "collectives: $2 $3, $1" "(?i)^${5:-\S+} by $4\$" collectives "${@:1:3}"
}

check_collectives() {
  local seed=0
  expect_collectives gfx90a-ext,xgmi one-process 2 P2P LL
  # RCCL has LL128 only on the models of server that it knows, unless it is told otherwise.
  RCCL_LL128_FORCE_ENABLE=1 expect_collectives gfx942,xgmi one-process 4 P2P LL128
  expect_collectives gfx90a one-process 8 P2P Simple
  NCCL_P2P_DISABLE=1 expect_collectives gfx942 processes 2 SHM Simple
  RCCL_LL128_FORCE_ENABLE=1 expect_collectives gfx90a,xgmi processes 4 P2P LL128
  expect_collectives gfx942,xgmi processes 8 P2P LL
  NCCL_GRAPH_MIXING_SUPPORT=1 expect_collectives gfx942 two-hosts 2 NET/Socket
  expect_collectives gfx90a,xgmi two-hosts 4 NET/Socket,P2P
}

# Usage: finds_missing_wait PROFILE
finds_missing_wait() {
  local status=0 strict_mode_found_something=66
  scenarios hipshot "$1,strict" processes 2 missing-wait >messages 2>&1 || status=$?
  cat messages
  ((status == strict_mode_found_something)) &&
    echo "$(grep -a 'race: ' messages | grep produceInput | grep -c ncclDevKernel) races"
}

check_missing_wait() {
  local profile
  for profile in gfx90a-ext gfx90a gfx942; do
    expect "strict mode finds a missing wait, on $profile" '^[1-9] races' \
      finds_missing_wait $profile
  done
}

check_hangs() {
  local passed='\d ranks passed' orders=(branches priority far-ahead) losses=(absent-rank dead-rank)
  local gpu layout
  # shellcheck disable=SC2034 # `on` reads it.
  local seconds_allowed=300
  for layout in processes:gfx90a-ext two-hosts:gfx942; do
    IFS=: read -r layout gpu <<<"$layout"
    on_both "no deadlock, lost ranks: $layout 2" "$passed" \
      scenarios "$gpu" "$layout" 2 "${orders[@]}" "${losses[@]}"
    on_both "more streams than queues: $layout 2" "$passed" scenarios "$gpu" "$layout" 2 many-streams
  done
  on_both 'no deadlock, lost ranks: processes 4' "$passed" \
    scenarios gfx942 processes 4 branches dead-rank
}

# Usage: unit_tests RUNTIME EMULATOR_OPTIONS TEST...
# Their own limit of five seconds for a collective is a real GPU's.
unit_tests() {
  local IFS=:
  UT_MIN_GPUS=2 UT_TIMEOUT_US=600000000 on "$1" "gpus=2,$2" \
    /usr/libexec/rocm/librccl1-tests/rccl-UnitTests --gtest_filter="${*:3}"
}

check_unit_tests() {
  local one_process=1 processes=2
  UT_PROCESS_MASK=$processes on_both 'rccl-UnitTests: processes 2, gfx942' 'PASSED  \] \K3 tests' \
    unit_tests gfx942,xgmi {AllReduce,AllToAllv}.OutOfPlaceGraph Broadcast.InPlaceGraph
  UT_PROCESS_MASK=$one_process on_both 'rccl-UnitTests: one-process 2, gfx90a' 'PASSED  \] \K3 tests' \
    unit_tests gfx90a AllGather.InPlaceGraph ReduceScatter.ManagedMemGraph GroupCall.Multistream
}

# Usage: decode RUNTIME EMULATOR_OPTIONS GPUS [TOKENS]
decode() { on "$1" "gpus=$3,xgmi,$2" tensor_parallel "${@:3}"; }

check_rccl() {
  # Stock takes 3.5 GB to unpack RCCL's code, which comgr then caches. Eight ranks at once cannot.
  local gpu
  for gpu in gfx90a gfx942; do
    expect "tensor_parallel 1, $gpu, on stock" '\d+ tokens.*' decode stock $gpu 1
  done
  on_both 'tensor_parallel 4, gfx90a' '\d+ tokens.*' decode gfx90a 4
  expect 'tensor_parallel 2: hipshot trace' '\d+ events.*' \
    traced ranks-trace.json gpus=2,xgmi tensor_parallel 2
  check_collectives
  check_missing_wait
  check_hangs
  check_unit_tests
  check_decoding_cost
}
