# The emulator's shader cores, checked with ordinary HIP programs on stock.

set(CMAKE_HIP_ARCHITECTURES gfx90a)  # whatever GPU the machine has

# `level` is the device code's optimisation flag: optimised and unoptimised code share few idioms.
function(add_shader_test name level)
  add_executable(${name} arithmetic_test.hip cooperation_test.hip memory_test.hip)
  # Contraction, or extra precision for halves, would round differently on the host and on the device.
  target_compile_options(${name} PRIVATE -O0 "SHELL:-Xarch_device ${level}" -ffp-contract=off
    "SHELL:-Xarch_host -fexcess-precision=16")
  target_compile_definitions(${name} PRIVATE FAULTING_PROGRAM="$<TARGET_FILE:shader_faults>")
  target_link_libraries(${name} PRIVATE Catch2::Catch2WithMain)
  add_dependencies(${name} hipshot_emulator shader_faults)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 ENVIRONMENT
    "LD_PRELOAD=$<TARGET_FILE:hipshot_emulator>;HIPSHOT_EMULATE=")
endfunction()

add_executable(shader_faults faults.hip)
target_compile_options(shader_faults PRIVATE -O3)

add_shader_test(shader_test -O3)
add_shader_test(shader_test_unoptimised -O0)
target_sources(shader_test PRIVATE
  buffer_test.hip fault_test.hip image_test.hip options_test.hip products_test.hip)
set_source_files_properties(options_test.hip PROPERTIES
  COMPILE_OPTIONS "-fgpu-flush-denormals-to-zero;-mllvm;-amdgpu-kernarg-preload-count=4")

# A benchmark of the cores alone.
set(add_kernel ${CMAKE_CURRENT_BINARY_DIR}/add.hsaco)
add_custom_command(OUTPUT ${add_kernel} DEPENDS add.cl VERBATIM
  COMMAND ${HIPSHOT_DEVICE_COMPILER} --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O3
          -x cl ${CMAKE_CURRENT_SOURCE_DIR}/add.cl -o ${add_kernel})
add_executable(shader_throughput throughput.cpp ${add_kernel})
target_compile_definitions(shader_throughput PRIVATE ADD_KERNEL="${add_kernel}")
target_include_directories(shader_throughput PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(shader_throughput PRIVATE emulator_shader fmt::fmt)
