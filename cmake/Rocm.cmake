# Finds the ROCm that hipshot is built against: ROCr, comgr, HIP's headers and the device compiler.

set(ROCM_PATH "$ENV{ROCM_PATH}" CACHE PATH "Prefix of ROCm 6.4 or later")
list(APPEND CMAKE_PREFIX_PATH ${ROCM_PATH} /opt/rocm)

find_package(hsa-runtime64 1.14 REQUIRED)
find_package(amd_comgr REQUIRED)
find_path(HIPSHOT_HIP_INCLUDE_DIR hip/hip_runtime_api.h REQUIRED)
cmake_path(GET HIPSHOT_HIP_INCLUDE_DIR PARENT_PATH HIPSHOT_HIP_PREFIX)

# Distributions keep ROCm's clang outside its prefix, where only its own hipconfig finds it.
execute_process(COMMAND ${HIPSHOT_HIP_PREFIX}/bin/hipconfig --hipclangpath
                OUTPUT_VARIABLE clang_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
find_program(HIPSHOT_DEVICE_COMPILER clang++ PATH_SUFFIXES llvm/bin bin REQUIRED NO_CMAKE_PATH
             HINTS ${clang_folder} ${HIPSHOT_HIP_PREFIX} DOC "A clang that targets AMD GPUs")

# They come first in every search, so a header that they lack is still ROCm's.
set(HIPSHOT_HIP_HEADERS "" CACHE PATH "An include folder whose HIP headers replace ROCm's")
set(hip_include_dir ${HIPSHOT_HIP_INCLUDE_DIR})
if(HIPSHOT_HIP_HEADERS)
  set(hip_include_dir ${HIPSHOT_HIP_HEADERS})
  add_compile_options(-I${HIPSHOT_HIP_HEADERS} --system-header-prefix=hip/)
endif()

# The library has the ABI of its headers.
file(STRINGS ${hip_include_dir}/hip/hip_version.h major REGEX "define HIP_VERSION_MAJOR ")
string(REGEX MATCH "[0-9]+" HIPSHOT_ABI "${major}")
file(STRINGS ${hip_include_dir}/hip/hip_version.h minor REGEX "define HIP_VERSION_MINOR ")
string(REGEX MATCH "[0-9]+" minor "${minor}")
if(NOT "${HIPSHOT_ABI}.${minor}" MATCHES "^(6\\.4|7\\.[1-9][0-9]*)$")
  message(FATAL_ERROR "The headers in ${hip_include_dir} are HIP ${HIPSHOT_ABI}.${minor}'s; "
                      "those of 6.4, or of 7.1 or later, are needed")
endif()

# HIP's types and prototypes, without any library.
add_library(hip_headers INTERFACE)
target_include_directories(hip_headers SYSTEM INTERFACE ${HIPSHOT_HIP_INCLUDE_DIR})
target_compile_definitions(hip_headers INTERFACE __HIP_PLATFORM_AMD__)

# A prefix that brings its own compiler hides its lib folder from CMake's automatic run path.
get_target_property(rocr_library hsa-runtime64::hsa-runtime64 LOCATION)
cmake_path(GET rocr_library PARENT_PATH HIPSHOT_ROCM_LIBRARY_DIR)
add_link_options(LINKER:-rpath,${HIPSHOT_ROCM_LIBRARY_DIR})
