# Lets tests, benchmarks and examples be written in HIP (*.hip). CMake links such programs to stock,
# as a user's would be; `hipshot run` puts hipshot in its place.

execute_process(COMMAND ${HIPSHOT_DEVICE_COMPILER} -print-resource-dir
                OUTPUT_VARIABLE clang_resources OUTPUT_STRIP_TRAILING_WHITESPACE)
find_path(HIPSHOT_DEVICE_LIBS ockl.bc REQUIRED HINTS ${clang_resources} ${HIPSHOT_HIP_PREFIX}
          PATH_SUFFIXES amdgcn/bitcode lib/amdgcn/bitcode)

set(CMAKE_HIP_COMPILER ${HIPSHOT_DEVICE_COMPILER})
set(CMAKE_HIP_COMPILER_ROCM_ROOT ${HIPSHOT_HIP_PREFIX})
set(CMAKE_HIP_PLATFORM amd)
set(CMAKE_HIP_ARCHITECTURES gfx90a CACHE STRING "GPUs that the HIP programs are compiled for")
set(CMAKE_HIP_FLAGS_INIT
    "--rocm-path=${HIPSHOT_HIP_PREFIX} --rocm-device-lib-path=${HIPSHOT_DEVICE_LIBS}")
set(CMAKE_HIP_STANDARD 20)
enable_language(HIP)

# Usage: also_compile_for("GPU;..." TARGET...)
# Each GPU takes another pass over a program's sources, so only those that run on it have its code.
function(also_compile_for gpus)
  foreach(target IN LISTS ARGN)
    get_target_property(all ${target} HIP_ARCHITECTURES)
    list(APPEND all ${gpus})
    list(REMOVE_DUPLICATES all)
    set_target_properties(${target} PROPERTIES HIP_ARCHITECTURES "${all}")
  endforeach()
endfunction()

# A program that needs RCCL, which few machines have, so it is built only when asked for by name.
# It has code for the emulated GPUs that RCCL runs on.
function(add_rccl_program name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  also_compile_for("gfx90a;gfx942" ${name})
  target_link_directories(${name} PRIVATE ${HIPSHOT_ROCM_LIBRARY_DIR})
  target_link_libraries(${name} PRIVATE hip_headers rccl)
endfunction()
