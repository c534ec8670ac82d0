# Lets tests, benchmarks and examples be written in HIP (*.hip). CMake links such programs to stock,
# as a user's would be; `hipshot run` puts hipshot in its place.

cmake_path(GET HIPSHOT_HIP_INCLUDE_DIR PARENT_PATH rocm_root)
find_path(HIPSHOT_DEVICE_LIBS ockl.bc REQUIRED HINTS ${rocm_root}
          PATH_SUFFIXES amdgcn/bitcode lib/amdgcn/bitcode)

set(CMAKE_HIP_COMPILER ${HIPSHOT_DEVICE_COMPILER})
set(CMAKE_HIP_COMPILER_ROCM_ROOT ${rocm_root})
set(CMAKE_HIP_PLATFORM amd)
set(CMAKE_HIP_ARCHITECTURES gfx90a CACHE STRING "GPUs that the HIP programs are compiled for")
set(CMAKE_HIP_FLAGS_INIT "--rocm-path=${rocm_root} --rocm-device-lib-path=${HIPSHOT_DEVICE_LIBS}")
set(CMAKE_HIP_STANDARD 20)
enable_language(HIP)
