# Kernels that are compiled with the project and embedded in it. They use neither HIP's headers nor
# the device libraries.

# Each of AMD's current GPUs that the device compiler knows.
execute_process(COMMAND ${HIPSHOT_DEVICE_COMPILER} --target=amdgcn-amd-amdhsa -nogpulib
                        --print-supported-cpus
                ERROR_VARIABLE known_gpus OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "gfx(9[0-9a-f][0-9a-f]|1[0-9][0-9][0-9a-f])" known_gpus "${known_gpus}")
list(REMOVE_DUPLICATES known_gpus)
set(HIPSHOT_GPUS "${known_gpus}" CACHE STRING "GPUs that the library's own kernels are built for")

# Compiles `kernels` for HIPSHOT_GPUS into one offload bundle, whose path `embedder`, a source of
# `target`, gets in `macro`. Further arguments are the headers that the kernels include.
function(hipshot_device_bundle target kernels embedder macro)
  cmake_path(GET kernels STEM name)
  list(TRANSFORM HIPSHOT_GPUS PREPEND --offload-arch= OUTPUT_VARIABLE offload_archs)
  set(options -x hip --offload-device-only -nogpuinc -nogpulib -mcode-object-version=5
              -I${PROJECT_SOURCE_DIR}/src)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/${name}.bundle)
  add_custom_command(OUTPUT ${bundle}
    COMMAND ${HIPSHOT_DEVICE_COMPILER} ${options} -std=c++20 -O3 -Wall -Wextra ${offload_archs}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${kernels} -o ${bundle}
    DEPENDS ${kernels} ${ARGN}
    COMMENT "Building ${kernels} for every GPU" VERBATIM)
  add_custom_target(hipshot_${name} DEPENDS ${bundle})
  add_dependencies(${target} hipshot_${name})
  set_source_files_properties(${embedder} TARGET_DIRECTORY ${target} PROPERTIES
    OBJECT_DEPENDS ${bundle} COMPILE_DEFINITIONS ${macro}="${bundle}")

  # Never built: it gives clang-tidy a compile command for the kernels.
  add_library(hipshot_${name}_lint OBJECT EXCLUDE_FROM_ALL ${kernels})
  set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
  target_compile_options(hipshot_${name}_lint PRIVATE ${options} --offload-arch=gfx90a
                         -Wno-unused-command-line-argument)
endfunction()
