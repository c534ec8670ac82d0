cmake_minimum_required(VERSION 3.25)
project(hipshot VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A drop-in HIP runtime built around graphs")

include(CMakeDependentOption)
option(HIPSHOT_TOOLS "Build the hipshot command (needs CLI11 and nlohmann_json)" ${PROJECT_IS_TOP_LEVEL})
option(HIPSHOT_EMULATOR "Build the emulated GPU (needs LLVM's development files)" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(HIPSHOT_TESTS "Build the tests, benchmarks and examples (needs Catch2 3)"
                       ${PROJECT_IS_TOP_LEVEL} HIPSHOT_TOOLS OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
add_compile_options("$<$<CONFIG:>:-O3;-DNDEBUG>")  # within a project that has no build type
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# Before glibc 2.34, these parts of the C library are files of their own.
foreach(language CXX HIP)
  string(APPEND CMAKE_${language}_STANDARD_LIBRARIES " -lpthread -ldl -lrt")
endforeach()

include(cmake/Rocm.cmake)
include(cmake/DeviceCode.cmake)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(src)
if(HIPSHOT_TOOLS)
  add_subdirectory(tools)
endif()
if(HIPSHOT_EMULATOR)
  add_subdirectory(emulator)
endif()
include(cmake/Install.cmake)
if(HIPSHOT_TESTS)
  enable_testing()
  include(cmake/HipPrograms.cmake)
  # ROCm 7.2's root has it, and the pinned SDK does not.
  find_library(HIPSHOT_ROCPROFILER_REGISTER librocprofiler-register.so.0
               HINTS ${HIPSHOT_ROCM_LIBRARY_DIR})
  add_subdirectory(clients)
  add_subdirectory(examples)
  add_subdirectory(perftests)
  add_subdirectory(tests)
endif()
