# Takes hipshot as its users do, outside the checkout, and runs the example program on the emulator.

if(NOT HIPSHOT_EMULATOR)
  return()
endif()

# Another project is built as this one is, so that a compiler cache has the library's objects.
set(HIPSHOT_GPUS gfx90a)
foreach(variable ROCM_PATH HIPSHOT_GPUS CMAKE_BUILD_TYPE CMAKE_COMPILE_WARNING_AS_ERROR
        CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CXX_FLAGS CMAKE_HIP_ARCHITECTURES
        CMAKE_HIP_COMPILER CMAKE_HIP_COMPILER_LAUNCHER CMAKE_HIP_COMPILER_ROCM_ROOT CMAKE_HIP_FLAGS
        CMAKE_HIP_PLATFORM CMAKE_MAKE_PROGRAM)
  string(APPEND toolchain "set(${variable} [[${${variable}}]] CACHE STRING \"\")\n")
endforeach()
file(CONFIGURE OUTPUT toolchain.cmake CONTENT "${toolchain}")

cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
foreach(way installed fetched)
  add_test(NAME package.${way}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consume.sh ${way} ${PROJECT_SOURCE_DIR}
                   ${PROJECT_BINARY_DIR} ${PROJECT_VERSION} ${HIPSHOT_ROCM_LIBRARY_DIR})
  set_tests_properties(package.${way} PROPERTIES LABELS package TIMEOUT 900
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${cmake_folder})
endforeach()

# Never built: they give clang-tidy its compile commands.
add_library(consumer_lint OBJECT EXCLUDE_FROM_ALL consumer/version.cpp)
target_link_libraries(consumer_lint PRIVATE hipshot::hipshot)
add_library(workload_lint OBJECT EXCLUDE_FROM_ALL workload.hip)
target_include_directories(workload_lint PRIVATE ${PROJECT_SOURCE_DIR})
