# The hipshot command and the programs that it starts.

find_package(CLI11 REQUIRED)
find_library(HIPSHOT_STOCK_LIBRARY libamdhip64.so.${HIPSHOT_ABI} HINTS ${HIPSHOT_ROCM_LIBRARY_DIR}
             DOC "AMD's libamdhip64, for `hipshot run --stock`")
set(HIPSHOT_CXX_LIBRARY "" CACHE FILEPATH
    "A libstdc++ for `hipshot run` to preload, if ROCm needs a newer one than the system's")

# Starting programs on a chosen runtime; the benchmarks use it too. It takes ROCr's headers but not
# the library, whose loading would slow every `hipshot run`.
add_library(hipshot_launcher STATIC
  format_probe.cpp process.cpp runtime.cpp text.cpp
  ${PROJECT_SOURCE_DIR}/src/device/format_cache.cpp)
target_include_directories(hipshot_launcher PUBLIC .
                           PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_include_directories(hipshot_launcher SYSTEM PRIVATE
  $<TARGET_PROPERTY:hsa-runtime64::hsa-runtime64,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(hipshot_launcher PRIVATE
  HIPSHOT_HAS_EMULATOR=$<BOOL:${HIPSHOT_EMULATOR}> HIPSHOT_CXX_LIBRARY="${HIPSHOT_CXX_LIBRARY}"
  "HIPSHOT_STOCK_LIBRARY=\"$<$<BOOL:${HIPSHOT_STOCK_LIBRARY}>:${HIPSHOT_STOCK_LIBRARY}>\"")
target_link_libraries(hipshot_launcher PUBLIC fmt::fmt Threads::Threads
                      PRIVATE $<$<BOOL:${HIPSHOT_EMULATOR}>:emulator_options>)

add_executable(hipshot
  main.cpp conform/conform.cpp conform/report.cpp conform/selection.cpp conform/suite.cpp)
target_compile_definitions(hipshot PRIVATE HIPSHOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(hipshot PRIVATE hipshot_launcher CLI11::CLI11)

add_library(hipshot-feature-watch MODULE conform/feature_watch.cpp)
target_link_libraries(hipshot-feature-watch PRIVATE hip_headers ${CMAKE_DL_LIBS})
add_dependencies(hipshot hipshot-feature-watch)

add_executable(hipshot-probe probe_main.cpp)
target_include_directories(hipshot-probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hipshot-probe PRIVATE
  amdhip64 hip_headers hsa-runtime64::hsa-runtime64 fmt::fmt)
add_dependencies(hipshot hipshot-probe)
