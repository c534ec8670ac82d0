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
