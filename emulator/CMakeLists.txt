# The emulated GPU. Users of these targets include its headers as "emulator/NAME".
# A folder includes only those before it in this list: shader, machine, strict, engines, driver.

add_library(emulator_options STATIC options.cpp)
target_include_directories(emulator_options PUBLIC ${PROJECT_SOURCE_DIR} .)

add_subdirectory(shader)

# ROCr's and libdrm's types, without the libraries: the emulator lies below both.
find_path(HIPSHOT_LIBDRM_INCLUDE_DIR libdrm/amdgpu.h REQUIRED)
add_library(emulator_headers INTERFACE)
target_include_directories(emulator_headers SYSTEM INTERFACE ${HIPSHOT_LIBDRM_INCLUDE_DIR}
  $<TARGET_PROPERTY:hsa-runtime64::hsa-runtime64,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_options(emulator_headers INTERFACE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/driver/exports.map,--undefined-version,--as-needed)

# The GPU itself, which the preloaded library loads from its own folder when a process needs it.
add_library(hipshot_emulator_gpu MODULE
  driver/driver.cpp driver/exit_reports.cpp driver/system_files.cpp driver/topology.cpp
  engines/aql_queue.cpp engines/command_buffer.cpp engines/command_processor.cpp
  engines/hostile_queue.cpp engines/idler.cpp engines/packets.cpp engines/queue.cpp
  engines/scheduler.cpp engines/sdma_queue.cpp
  machine/events.cpp machine/kernels.cpp machine/memory.cpp machine/product.cpp machine/svm.cpp
  strict/accesses.cpp strict/copy_watch.cpp strict/findings.cpp strict/ordering.cpp
  strict/signals.cpp)
set_target_properties(hipshot_emulator_gpu PROPERTIES
  OUTPUT_NAME hipshot-emulator-gpu UNITY_BUILD ${HIPSHOT_UNITY})
target_link_libraries(hipshot_emulator_gpu PRIVATE
  emulator_headers emulator_options emulator_shader fmt::fmt Threads::Threads)

# The library to preload.
add_library(hipshot_emulator SHARED driver/hooks.cpp)
target_include_directories(hipshot_emulator PRIVATE .)
set_target_properties(hipshot_emulator PROPERTIES OUTPUT_NAME hipshot-emulator)
target_compile_definitions(hipshot_emulator PRIVATE
  HIPSHOT_DRIVER_LIBRARY="$<TARGET_FILE_NAME:hipshot_emulator_gpu>")
target_compile_options(hipshot_emulator PRIVATE -fno-exceptions)
target_link_libraries(hipshot_emulator PRIVATE emulator_headers ${CMAKE_DL_LIBS} Threads::Threads)
add_dependencies(hipshot_emulator hipshot_emulator_gpu)
