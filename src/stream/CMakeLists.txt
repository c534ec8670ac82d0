target_sources(hipshot_core PRIVATE
  backlog.cpp
  callback_threads.cpp
  channel.cpp
  channel_pool.cpp
  cooperative.cpp
  event.cpp
  graph_heap.cpp
  host_work.cpp
  launch.cpp
  launch_binding.cpp
  lowering.cpp
  marker.cpp
  memory_pool.cpp
  operation.cpp
  pump.cpp
  shared_event.cpp
  stream.cpp
  work.cpp
)

# The copy and fill kernels, for each of AMD's current GPUs that the device compiler knows.
execute_process(COMMAND ${HIPSHOT_DEVICE_COMPILER} --target=amdgcn-amd-amdhsa -nogpulib
                        --print-supported-cpus
                ERROR_VARIABLE known_gpus OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "gfx(9[0-9a-f][0-9a-f]|1[0-9][0-9][0-9a-f])" known_gpus "${known_gpus}")
list(REMOVE_DUPLICATES known_gpus)
set(HIPSHOT_GPUS "${known_gpus}" CACHE STRING "GPUs that the library's own kernels are built for")
list(TRANSFORM HIPSHOT_GPUS PREPEND --offload-arch= OUTPUT_VARIABLE offload_archs)

set(device_options -x hip --offload-device-only -nogpuinc -nogpulib -mcode-object-version=5)
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/blit_kernels.bundle)
add_custom_command(OUTPUT ${bundle}
  COMMAND ${HIPSHOT_DEVICE_COMPILER} ${device_options} -std=c++20 -O3 -Wall -Wextra
          ${offload_archs} -I${PROJECT_SOURCE_DIR}/src
          -c ${CMAKE_CURRENT_SOURCE_DIR}/blit_kernels.hip -o ${bundle}
  DEPENDS blit_kernels.hip blit_arguments.hpp
  COMMENT "Building the copy and fill kernels" VERBATIM)
add_custom_target(hipshot_blit_kernels DEPENDS ${bundle})
add_dependencies(hipshot_core hipshot_blit_kernels)
set_source_files_properties(lowering.cpp TARGET_DIRECTORY hipshot_core PROPERTIES
  OBJECT_DEPENDS ${bundle} COMPILE_DEFINITIONS HIPSHOT_BLIT_BUNDLE="${bundle}")

# Never built: it gives clang-tidy a compile command for the kernels.
add_library(hipshot_blit_kernels_lint OBJECT EXCLUDE_FROM_ALL blit_kernels.hip)
set_source_files_properties(blit_kernels.hip PROPERTIES LANGUAGE CXX)
target_compile_options(hipshot_blit_kernels_lint PRIVATE ${device_options} --offload-arch=gfx90a
                       -Wno-unused-command-line-argument)
target_include_directories(hipshot_blit_kernels_lint PRIVATE ${PROJECT_SOURCE_DIR}/src)
