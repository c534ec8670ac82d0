# Kernels that are compiled with the project and embedded in it. They use neither HIP's headers nor
# the device libraries.

# Each of AMD's current GPUs that the device compiler knows, and its generic targets, which also
# serve newer members of a family. For any other GPU the library has comgr compile the sources.
execute_process(COMMAND ${HIPSHOT_DEVICE_COMPILER} --target=amdgcn-amd-amdhsa -nogpulib
                        --print-supported-cpus
                ERROR_VARIABLE known_gpus OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "gfx(9[0-9a-f][0-9a-f]|1[0-9][0-9][0-9a-f]|[0-9-]+-generic)" known_gpus
       "${known_gpus}")
list(REMOVE_DUPLICATES known_gpus)
set(HIPSHOT_GPUS "" CACHE STRING "GPUs that the library's own kernels are built for; empty for all")
if(NOT HIPSHOT_GPUS)
  set(HIPSHOT_GPUS ${known_gpus})
endif()

# Compiles `kernels` for HIPSHOT_GPUS into one offload bundle, and embeds that and its sources in
# `target`. Its source `user` gets them from hipshot::embedded::FUNCTION(), which is declared in
# "embedded/STEM_OF_KERNELS.hpp". Further arguments are the headers that the kernels include.
function(hipshot_device_bundle target kernels user function)
  cmake_path(GET kernels STEM name)
  list(TRANSFORM HIPSHOT_GPUS PREPEND --offload-arch= OUTPUT_VARIABLE offload_archs)
  set(options -x hip --offload-device-only -nogpuinc -nogpulib -mcode-object-version=6
              -I${PROJECT_SOURCE_DIR}/src)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/${name}.bundle)
  add_custom_command(OUTPUT ${bundle}
    COMMAND ${HIPSHOT_DEVICE_COMPILER} ${options} -std=c++20 -O3 -Wall -Wextra ${offload_archs}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${kernels} -o ${bundle}
    DEPENDS ${kernels} ${ARGN}
    COMMENT "Building ${kernels} for every GPU" VERBATIM)
  add_custom_target(hipshot_${name} DEPENDS ${bundle})

  set(inputs ${bundle})
  foreach(source IN ITEMS ${kernels} ${ARGN})
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    list(APPEND inputs ${source})
    # A header is included by its path in src/, or else from the same folder.
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src OUTPUT_VARIABLE spelling)
    string(REGEX REPLACE "^\\.\\./.*/" "" spelling ${spelling})
    string(MAKE_C_IDENTIFIER ${function}_${spelling} symbol)
    string(APPEND embedded_sources "EMBED(${symbol}, 1, \"${source}\")\n")
    string(APPEND source_entries "      {\"${spelling}\", {+${symbol}, +${symbol}End}},\n")
  endforeach()
  set(header ${PROJECT_BINARY_DIR}/src/embedded/${name}.hpp)
  file(CONFIGURE OUTPUT ${header} CONTENT [[
#pragma once
#include "code/embedded_code.hpp"
namespace hipshot::embedded {
code::EmbeddedCode @function@();
}
]])
  set(embedder ${PROJECT_BINARY_DIR}/src/embedded/${name}.cpp)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/EmbeddedCode.cpp.in ${embedder} @ONLY)
  target_sources(${target} PRIVATE ${embedder})
  add_dependencies(${target} hipshot_${name})
  set_source_files_properties(${embedder} TARGET_DIRECTORY ${target} PROPERTIES
    OBJECT_DEPENDS "${inputs}" SKIP_UNITY_BUILD_INCLUSION ON)
  set_property(SOURCE ${user} TARGET_DIRECTORY ${target} APPEND PROPERTY
               INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/src)

  # Never built: it gives clang-tidy a compile command for the kernels.
  add_library(hipshot_${name}_lint OBJECT EXCLUDE_FROM_ALL ${kernels})
  set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
  target_compile_options(hipshot_${name}_lint PRIVATE ${options} --offload-arch=gfx90a
                         -Wno-unused-command-line-argument)
endfunction()
