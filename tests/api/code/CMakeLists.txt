# These tests also run on the emulated gfx942, whose scratch, fences and grid barrier differ.
if(HIPSHOT_EMULATOR AND NOT gfx942 IN_LIST CMAKE_HIP_ARCHITECTURES)
  list(APPEND CMAKE_HIP_ARCHITECTURES gfx942)
  set_target_properties(api_test_support PROPERTIES HIP_ARCHITECTURES "${CMAKE_HIP_ARCHITECTURES}")
endif()

separate_arguments(hip_flags UNIX_COMMAND "${CMAKE_HIP_FLAGS}")
list(TRANSFORM CMAKE_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE our_gpus)

# Compiles a source to modules/NAME with the options that follow.
function(add_module_from source name)
  add_custom_command(OUTPUT modules/${name}
    COMMAND ${CMAKE_HIP_COMPILER} -x hip -std=c++20 -O2 -w ${hip_flags} --offload-device-only ${ARGN}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o modules/${name}
    DEPENDS ${source} module.hpp VERBATIM)
  target_sources(code_tests PRIVATE modules/${name})
endfunction()

function(add_test_module name)
  add_module_from(module.hip ${name} ${ARGN})
endfunction()

add_library(code_test_plugin MODULE plugin.hip)
set_target_properties(code_test_plugin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules PREFIX "" OUTPUT_NAME plugin)

find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
add_library(kpack_writer INTERFACE)
target_include_directories(kpack_writer INTERFACE .)
target_include_directories(kpack_writer SYSTEM INTERFACE ${HIPSHOT_MSGPACK_INCLUDE_DIR})
target_link_libraries(kpack_writer INTERFACE zstd::libzstd_shared)
add_executable(kpack-split kpack/split.cpp)
target_link_libraries(kpack-split PRIVATE kpack_writer)
add_custom_command(OUTPUT modules/split_plugin.so
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:code_test_plugin> modules/split_plugin.so
  COMMAND kpack-split modules/split_plugin.so .kpack/plugin.kpack
  DEPENDS code_test_plugin kpack-split VERBATIM)

add_api_test(code_tests cooperative_test.hip launch_test.hip loading_test.hip module_test.hip)
add_dependencies(code_tests code_test_plugin)
target_sources(code_tests PRIVATE modules/split_plugin.so)
target_link_libraries(code_tests PRIVATE hsa-runtime64::hsa-runtime64 ZLIB::ZLIB kpack_writer)
target_compile_definitions(code_tests PRIVATE MODULES="${CMAKE_CURRENT_BINARY_DIR}/modules/")
add_test(NAME code_tests.assertion
         COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:code_tests> "a failed assertion")
add_test(NAME code_tests.damage
         COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:code_tests> [damage])
set_tests_properties(code_tests.assertion code_tests.damage PROPERTIES TIMEOUT 300)
set(archives /nowhere:${CMAKE_CURRENT_BINARY_DIR}/modules/.kpack/plugin.kpack)
foreach(setting PATH=${archives} PATH_PREFIX=${archives} DISABLE=1)
  string(REGEX MATCH "[A-Z_]+" variable ${setting})
  string(REGEX MATCH "[A-Z]+" case ${setting})
  add_test(NAME code_tests.ROCM_KPACK_${variable}
           COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:code_tests> ROCM_KPACK_${case}*)
  set_tests_properties(code_tests.ROCM_KPACK_${variable} PROPERTIES
    ENVIRONMENT ROCM_KPACK_${setting} TIMEOUT 300)
endforeach()

if(HIPSHOT_EMULATOR)
  set(program -- $<TARGET_FILE:code_tests>)
  add_test(NAME code_tests.gfx942 COMMAND hipshot run --emulate=gfx942,gpus=2,strict ${program})
  add_test(NAME code_tests.gfx942_stock COMMAND hipshot run --stock --emulate=gfx942,gpus=2 ${program})
  add_test(NAME code_tests.gfx942_small_bar
           COMMAND hipshot run --emulate=gfx942,strict,small-bar ${program} [barrier])
  foreach(runtime hipshot stock)
    add_test(NAME code_tests.overridden_on_${runtime}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/overridden.sh $<TARGET_FILE:hipshot> ${runtime}
                     $<TARGET_FILE:code_tests>)
    set_tests_properties(code_tests.overridden_on_${runtime} PROPERTIES TIMEOUT 300)
  endforeach()
  set_tests_properties(code_tests.gfx942 code_tests.gfx942_stock code_tests.gfx942_small_bar
                       PROPERTIES TIMEOUT 300)
endif()

add_module_from(phase_hostcall.hip phase_hostcall ${our_gpus} -mcode-object-version=5)
add_test_module(v4 ${our_gpus} -mcode-object-version=4 -fno-offload-uniform-block)
add_test_module(v5 ${our_gpus} -mcode-object-version=5 -fno-offload-uniform-block)
add_test_module(v6 ${our_gpus} -mcode-object-version=6 -fno-offload-uniform-block)
add_test_module(unoptimised ${our_gpus} -O0 -fno-offload-uniform-block)
add_test_module(compressed --offload-arch=gfx900 ${our_gpus} --offload-compress)
foreach(gpu IN LISTS CMAKE_HIP_ARCHITECTURES)
  add_test_module(bare-${gpu} --offload-arch=${gpu} --no-gpu-bundle-output)
endforeach()
add_test_module(foreign --offload-arch=gfx900 --no-gpu-bundle-output)
add_test_module(buffered_printf ${our_gpus} -mprintf-kind=buffered)
# Told that it is for gfx942, the device library builds its grid barrier of atomics. RDNA's always is.
list(FILTER our_gpus EXCLUDE REGEX gfx1)
set(libraries ockl oclc_abi_version_500 oclc_isa_version_942 oclc_wavefrontsize64_on)
list(TRANSFORM libraries REPLACE .+ --hip-device-lib=\\0.bc)
add_test_module(atomic_barrier ${our_gpus} -mwavefrontsize64 -mcode-object-version=5 ${libraries})
