# shellcheck shell=bash
# Slices of the tests of AMD's libraries. Stock runs them too, as the check on the emulator.

# Usage: gtest RUNTIME PROGRAM [ARGS], where PROGRAM is relative to ROCm's tests
gtest() { on "$1" '' "/usr/libexec/rocm/$2" --gtest_color=no "${@:3}"; }

# Usage: expect_gtest TITLE PROGRAM [ARGS]
expect_gtest() { on_both "$1" 'PASSED  \] \K[1-9][0-9]* tests?' gtest "${@:2}"; }

check_rocprim() {
  expect_gtest "rocPRIM test_hipgraph_basic" librocprim-tests/test_hipgraph_basic
  expect_gtest "rocPRIM test_hipgraph_algs" librocprim-tests/test_hipgraph_algs
}

check_rocfft() {
  expect_gtest "rocFFT hipGraph_execution" librocfft0-tests/rocfft-test --seed 1 \
    --gtest_filter='*.hipGraph_execution'
}

check_rocrand() {
  expect_gtest "rocRAND, eager" librocrand1-tests/test_rocrand_generate
  expect_gtest "rocRAND, captured" librocrand1-tests/test_rocrand_hipgraphs
}

# Usage: rocblas_cases PATTERN
# rocblas-test takes minutes to read all its cases, so this prints a file of those whose name matches.
# The format is an 8-byte word, a sample record, another word, and then the records.
rocblas_cases() {
  local all=/usr/share/librocblas5-tests/data/rocblas_gtest.data word=8 record header offset
  record=$(($(grep -zbao -m 1 ROCblas $all | cut -d: -f1) - word))
  header=$((word + record + word))
  head -c $header $all
  LC_ALL=C grep -zbaoE "$1" $all | tr '\0' '\n' | while IFS=: read -r offset _; do
    dd if=$all bs=$record count=1 iflag=skip_bytes skip=$((offset - (offset - header) % record)) \
      status=none
  done
}

check_rocblas() {
  rocblas_cases '^(gemv_small|trsm_small_right|gemm_strided_batched_small_stride_zero)$' >eager.data
  expect_gtest "rocBLAS, eager" librocblas5-tests/rocblas-test --data eager.data
  rocblas_cases '_graph_test$' >captured.data
  # Plain gemm's 16 cases multiply matrices of a million elements, which takes the emulator long.
  expect_gtest "rocBLAS, captured" librocblas5-tests/rocblas-test --data captured.data \
    --gtest_filter='*graph_test*-*_gemm_graph_test*'
}

# Usage: captured RUNTIME FUNCTION ARGS...
# Runs the function with each of the library's calls replayed from a graph. It fails if none was.
captured() {
  local lib replays
  lib=$(dirname "$(command -v hipshot)")/../lib
  LD_PRELOAD=$lib/libcaptured_calls.so "$2" "$1" "${@:3}" | tee output &&
    replays=$(grep -ac '^replayed a graph' output) && echo "$replays replays"
}

check_hipblaslt() {
  local smoke=(libhipblaslt1-tests/hipblaslt-test --gtest_filter='*smoke*')
  expect_gtest "hipBLASLt, eager" "${smoke[@]}"
  on_both "hipBLASLt, captured" '\d+ replays' captured gtest "${smoke[@]}"
}

# Usage: miopen_layers RUNTIME
# MIOpen compiles these kernels with hiprtc, each time since it gets no cache. Its driver compares
# their results with a reference, and tells of a difference only in its output.
miopen_layers() {
  local layer images='-n 2 -c 8 -H 8 -W 8'
  for layer in {activ,bnorm,softmax}" $images" conv{,fp16}" $images -k 8" 'pool --input 2x8x8x8' \
    layernorm; do
    # Debian's package lacks the kernels that are written in assembly.
    # shellcheck disable=SC2086 # A layer is several words.
    MIOPEN_DISABLE_CACHE=1 MIOPEN_DEBUG_GCN_ASM_KERNELS=0 on "$1" gfx90a \
      /usr/libexec/rocm/libmiopen1-tests/MIOpenDriver $layer --verify 1 --iter 1 || return
  done >verdicts
  cat verdicts
  ! grep -qi 'fail' verdicts && echo "$(grep -c Verifies verdicts) results"
}

check_miopen() {
  on_both "MIOpen and hiprtc, eager" '^[1-9]\d* results' miopen_layers
  on_both "MIOpen and hiprtc, captured" '\d+ replays' captured miopen_layers
}
