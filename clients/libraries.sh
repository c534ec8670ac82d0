# shellcheck shell=bash
# The graph tests of AMD's libraries. Stock runs them too, as the check on the emulator.

# Usage: expect_gtest TITLE PROGRAM [ARGS], where PROGRAM is relative to ROCm's tests.
expect_gtest() {
  local runtime
  for runtime in stock hipshot; do
    expect "$1, on $runtime" 'PASSED  \] \K[1-9][0-9]* tests?' \
      on "$runtime" '' "/usr/libexec/rocm/$2" "${@:3}"
  done
}

check_rocprim() {
  expect_gtest "rocPRIM test_hipgraph_basic" librocprim-tests/test_hipgraph_basic
  expect_gtest "rocPRIM test_hipgraph_algs" librocprim-tests/test_hipgraph_algs
}

check_rocfft() {
  expect_gtest "rocFFT hipGraph_execution" librocfft0-tests/rocfft-test --seed 1 \
    --gtest_filter='*.hipGraph_execution'
}

# rocblas-test takes minutes to read its 1.6 million cases, so this prints a file of the graph cases
# alone. The format is an 8-byte word, a sample record, another word, and then the records.
rocblas_graph_cases() {
  local all=/usr/share/librocblas4-tests/data/rocblas_gtest.data word=8 record header offset
  record=$(($(grep -zbao -m 1 ROCblas $all | cut -d: -f1) - word))
  header=$((word + record + word))
  head -c $header $all
  LC_ALL=C grep -zbao '_graph_test$' $all | tr '\0' '\n' | while IFS=: read -r offset _; do
    dd if=$all bs=$record count=1 iflag=skip_bytes skip=$((offset - (offset - header) % record)) \
      status=none
  done
}

check_rocblas() {
  rocblas_graph_cases >rocblas_graph.data
  # Plain gemm's 16 cases multiply matrices of a million elements, which takes the emulator long.
  expect_gtest "rocBLAS graph_test" librocblas4-tests/rocblas-test --data rocblas_graph.data \
    --gtest_color=no --gtest_filter='*graph_test*-*_gemm_graph_test*'
}
