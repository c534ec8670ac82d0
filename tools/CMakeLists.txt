# The hipshot command and the programs that it starts.

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(HIPSHOT_STOCK_LIBRARY libamdhip64.so.${HIPSHOT_ABI} HINTS ${HIPSHOT_ROCM_LIBRARY_DIR}
             DOC "AMD's libamdhip64, for `hipshot run --stock`")
set(HIPSHOT_CXX_LIBRARY "" CACHE FILEPATH
    "A libstdc++ for `hipshot run` to preload, if ROCm needs a newer one than the system's")

# What the command shares with the library. It takes ROCr's headers but not ROCr itself, which the
# command must start without.
set(src ${PROJECT_SOURCE_DIR}/src)
add_library(hipshot_common STATIC
  ${src}/aql/packet_text.cpp ${src}/base/log.cpp ${src}/base/settings.cpp
  ${src}/device/format_cache.cpp ${src}/publication/tuning.cpp)
set_source_files_properties(${src}/publication/tuning.cpp PROPERTIES
  COMPILE_DEFINITIONS HIPSHOT_VERSION="${PROJECT_VERSION}")
target_include_directories(hipshot_common PUBLIC ${src})
target_include_directories(hipshot_common SYSTEM PUBLIC
  $<TARGET_PROPERTY:hsa-runtime64::hsa-runtime64,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(hipshot_common PUBLIC fmt::fmt Threads::Threads)

# Starting programs on a chosen runtime; the benchmarks and tests use it too.
add_library(hipshot_launcher STATIC
  launcher/build_paths.cpp launcher/format_probe.cpp launcher/installation.cpp launcher/probing.cpp
  launcher/process.cpp launcher/runtime.cpp launcher/text.cpp)
# The portable command brings its own build of this file, which only a separate object gives way to.
set_source_files_properties(launcher/build_paths.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(hipshot_launcher PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(hipshot_launcher PRIVATE
  HIPSHOT_HAS_EMULATOR=$<BOOL:${HIPSHOT_EMULATOR}> HIPSHOT_CXX_LIBRARY="${HIPSHOT_CXX_LIBRARY}"
  "HIPSHOT_STOCK_LIBRARY=\"$<$<BOOL:${HIPSHOT_STOCK_LIBRARY}>:${HIPSHOT_STOCK_LIBRARY}>\"")
target_link_libraries(hipshot_launcher PUBLIC fmt::fmt Threads::Threads
                      PRIVATE hipshot_common $<$<BOOL:${HIPSHOT_EMULATOR}>:emulator_options>)

set(verbs
  main.cpp probes.cpp doctor/doctor.cpp tune/race.cpp tune/tune.cpp
  ab/ab.cpp ab/figures.cpp ab/report_json.cpp ab/report_table.cpp ab/rows.cpp ab/run_watcher.cpp
  ab/tally_file.cpp
  conform/conform.cpp conform/report.cpp conform/selection.cpp conform/suite.cpp
  explain/explain.cpp explain/graph.cpp explain/layers.cpp explain/orderings.cpp
  explain/outline.cpp explain/picture.cpp explain/repeats.cpp explain/table.cpp
  trace/recording.cpp trace/summary.cpp trace/timeline.cpp trace/trace.cpp)
list(TRANSFORM verbs PREPEND verbs/)
add_executable(hipshot ${verbs})
target_compile_definitions(hipshot PRIVATE HIPSHOT_VERSION="${PROJECT_VERSION}")
target_include_directories(hipshot PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(hipshot PRIVATE
  hipshot_launcher hipshot_common CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(hipshot hipshot_launcher PROPERTIES UNITY_BUILD ${HIPSHOT_UNITY})

add_library(hipshot-feature-watch MODULE injected/feature_watch.cpp)
target_link_libraries(hipshot-feature-watch PRIVATE hip_headers ${CMAKE_DL_LIBS})

# These two enter any program, so they bring no C++ library or sanitizer with them.
add_library(hipshot-auditor MODULE injected/auditor.cpp injected/elf_library.cpp
            injected/library_names.cpp injected/own_rocr.cpp injected/static_tls.cpp)
add_library(hipshot-call-timer MODULE injected/call_lookup.cpp injected/call_timer.cpp)
foreach(guest hipshot-auditor hipshot-call-timer)
  target_include_directories(${guest} PRIVATE . ${src} ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${guest} PRIVATE -fno-exceptions -fno-sanitize=all)
  target_link_options(${guest} PRIVATE -fno-sanitize=all LINKER:--as-needed)
endforeach()
# Where glibc still has a libpthread, a second one in the auditor's namespace would upset the first.
target_link_libraries(hipshot-auditor PRIVATE -lc)
target_link_libraries(hipshot-call-timer PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(hipshot-call-timer PRIVATE LINKER:-Bsymbolic-functions)

# The timer wraps each of stock's exports that returns a hipError_t.
include(${PROJECT_SOURCE_DIR}/cmake/Exports.cmake)
hipshot_exports(timed_calls NODES "hip_[^ ]+" RETURNS status
                FORMAT "TIMED(@index@, @symbol@)\n")
file(CONFIGURE OUTPUT timed_calls.def CONTENT "${timed_calls}")

# It takes the library's choice of format, and its ways of asking ROCr, from the library's own code.
add_executable(hipshot-probe
  probe/checks.cpp probe/gpus.cpp probe/main.cpp probe/sharing.cpp probe/trial.cpp
  probe/workloads.cpp)
target_include_directories(hipshot-probe PRIVATE .)
target_link_libraries(hipshot-probe PRIVATE amdhip64 hipshot_core ${CMAKE_DL_LIBS})
hipshot_device_bundle(hipshot-probe probe/mix_kernel.hip probe/trial.cpp mixKernels probe/mix.hpp)

add_dependencies(hipshot hipshot-auditor hipshot-call-timer hipshot-feature-watch hipshot-probe)
if(HIPSHOT_EMULATOR)
  add_dependencies(hipshot hipshot_emulator)
endif()
