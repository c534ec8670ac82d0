# The emulated GPU. Users of these targets include its headers as "emulator/NAME".

add_library(emulator_options STATIC options.cpp)
target_include_directories(emulator_options PUBLIC ${PROJECT_SOURCE_DIR} .)

add_subdirectory(shader)

# ROCr's and libdrm's types, without the libraries: the emulator lies below both.
find_path(HIPSHOT_LIBDRM_INCLUDE_DIR libdrm/amdgpu.h REQUIRED)
add_library(emulator_headers INTERFACE)
target_include_directories(emulator_headers SYSTEM INTERFACE ${HIPSHOT_LIBDRM_INCLUDE_DIR}
  $<TARGET_PROPERTY:hsa-runtime64::hsa-runtime64,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_options(emulator_headers INTERFACE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--undefined-version,--as-needed)

# The GPU itself, which the preloaded library loads from its own folder when a process needs it.
add_library(hipshot_emulator_gpu MODULE
  aql_queue.cpp command_processor.cpp driver.cpp events.cpp exit_reports.cpp kernels.cpp memory.cpp
  packets.cpp queue.cpp scheduler.cpp sdma_queue.cpp svm.cpp topology.cpp
  strict/accesses.cpp strict/findings.cpp strict/hostile_queue.cpp strict/ordering.cpp
  strict/signals.cpp)
set_target_properties(hipshot_emulator_gpu PROPERTIES OUTPUT_NAME hipshot-emulator-gpu)
target_link_libraries(hipshot_emulator_gpu PRIVATE
  emulator_headers emulator_options emulator_shader fmt::fmt Threads::Threads)

# The library to preload.
add_library(hipshot_emulator SHARED hooks.cpp)
set_target_properties(hipshot_emulator PROPERTIES OUTPUT_NAME hipshot-emulator)
target_compile_definitions(hipshot_emulator PRIVATE
  HIPSHOT_DRIVER_LIBRARY="$<TARGET_FILE_NAME:hipshot_emulator_gpu>")
target_compile_options(hipshot_emulator PRIVATE -fno-exceptions)
target_link_libraries(hipshot_emulator PRIVATE emulator_headers ${CMAKE_DL_LIBS} Threads::Threads)
add_dependencies(hipshot_emulator hipshot_emulator_gpu)

if(HIPSHOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
