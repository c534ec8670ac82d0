# The emulator's shader cores, checked with ordinary HIP programs on stock.

set(CMAKE_HIP_ARCHITECTURES gfx90a gfx1100)  # whatever GPU the machine has

# Usage: add_shader_code(NAME "GPU;..." LEVEL SOURCES...)
# LEVEL is the device code's optimisation flag: optimised and unoptimised code share few idioms.
function(add_shader_code name gpus level)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES HIP_ARCHITECTURES "${gpus}")
  # Contraction, or extra precision for halves, would round differently on the host and on the device.
  target_compile_options(${name} PRIVATE -O0 "SHELL:-Xarch_device ${level}" -ffp-contract=off
    "SHELL:-Xarch_host -fexcess-precision=16")
  target_compile_definitions(${name} PRIVATE FAULTING_PROGRAM="$<TARGET_FILE:shader_faults>")
  target_link_libraries(${name} PUBLIC Catch2::Catch2WithMain)
endfunction()

# Usage: add_shader_test(NAME GPU CODE...)
function(add_shader_test name gpu)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(${name} hipshot_emulator shader_faults)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "LD_PRELOAD=$<TARGET_FILE:hipshot_emulator>;HIPSHOT_EMULATE=${gpu}")
endfunction()

add_executable(shader_faults faults.hip)
target_compile_options(shader_faults PRIVATE -O3)

set(portable arithmetic_test.hip memory_test.hip)
set(rdna rdna_products_test.hip rdna_test.hip)
add_shader_code(shaders_optimised "gfx90a;gfx1100" -O3 ${portable} cooperation_test.hip
  buffer_test.hip fault_test.hip image_test.hip options_test.hip)
add_shader_code(shaders_unoptimised "gfx90a;gfx1100" -O0 ${portable} cooperation_test.hip)
add_shader_code(shaders_gfx9 gfx90a -O3 products_test.hip)
add_shader_code(shaders_wave32 gfx1100 -O3 ${rdna})
add_shader_code(shaders_wave64 gfx1100 -O3 ${portable} ${rdna})
set_source_files_properties(options_test.hip PROPERTIES
  COMPILE_OPTIONS "-fgpu-flush-denormals-to-zero;-mllvm;-amdgpu-kernarg-preload-count=4")
# HIP's headers refuse waves of 64 on RDNA, for the sake of shuffles that these sources do not use.
target_compile_options(shaders_wave64 PRIVATE -mwavefrontsize64 -DWAVE64
  -U__AMDGCN_WAVEFRONT_SIZE -D__AMDGCN_WAVEFRONT_SIZE=32)

add_shader_test(shader_test gfx90a-ext shaders_optimised shaders_gfx9)
add_shader_test(shader_test_unoptimised gfx90a-ext shaders_unoptimised)
add_shader_test(shader_test_gfx1100 gfx1100 shaders_optimised shaders_wave32)
add_shader_test(shader_test_gfx1100_unoptimised gfx1100 shaders_unoptimised)
add_shader_test(shader_test_gfx1100_wave64 gfx1100 shaders_wave64)

# A benchmark of the cores alone.
set(add_kernel ${CMAKE_CURRENT_BINARY_DIR}/add.hsaco)
add_custom_command(OUTPUT ${add_kernel} DEPENDS add.cl VERBATIM
  COMMAND ${HIPSHOT_DEVICE_COMPILER} --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O3
          -x cl ${CMAKE_CURRENT_SOURCE_DIR}/add.cl -o ${add_kernel})
add_executable(shader_throughput throughput.cpp ${add_kernel})
target_compile_definitions(shader_throughput PRIVATE ADD_KERNEL="${add_kernel}")
target_include_directories(shader_throughput PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(shader_throughput PRIVATE emulator_shader fmt::fmt)
