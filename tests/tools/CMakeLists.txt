# The hipshot command, the example and the benchmarks, run as a user would on the emulator.

if(NOT HIPSHOT_EMULATOR)
  return()
endif()

find_package(Catch2 3 REQUIRED)
include(Catch)

add_executable(conform_fixture conform_fixture.cpp)
target_compile_definitions(conform_fixture PRIVATE HIPSHOT_STOCK_LIBRARY="${HIPSHOT_STOCK_LIBRARY}")
target_link_libraries(conform_fixture PRIVATE Catch2::Catch2WithMain amdhip64 ${CMAKE_DL_LIBS})
target_link_options(conform_fixture PRIVATE LINKER:--no-as-needed)

add_executable(explain_fixture explain_fixture.hip)
target_link_libraries(explain_fixture PRIVATE hipshot_launcher)
target_include_directories(explain_fixture PRIVATE ${PROJECT_SOURCE_DIR}/include)

# Programs that carry a runtime of their own, found through an RPATH, as Python wheels do.
math(EXPR other_abi "13 - ${HIPSHOT_ABI}")
set(wheel ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/wheel)
set(libraries carried_runtime nameless_runtime other_runtime empty_rocr thread_locals many_thread_locals)
set(thread_words 1 1 1 1 1024 300000)
foreach(library words IN ZIP_LISTS libraries thread_words)
  add_library(${library} SHARED loader_library.cpp)
  target_compile_definitions(${library} PRIVATE THREAD_WORDS=${words})
  target_link_options(${library} PRIVATE LINKER:--enable-new-dtags)
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${wheel})
endforeach()
set_target_properties(empty_rocr PROPERTIES OUTPUT_NAME hsa-runtime64 SUFFIX .so.1)
set_target_properties(carried_runtime PROPERTIES OUTPUT_NAME amdhip64-5eed)
set_target_properties(nameless_runtime PROPERTIES OUTPUT_NAME amdhip64-nameless NO_SONAME ON)
set_target_properties(other_runtime PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.${other_abi})
add_library(hip_caller MODULE hip_caller.cpp)
target_link_libraries(hip_caller PRIVATE hip_headers amdhip64)
set_target_properties(hip_caller PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${wheel})
add_library(loader_main OBJECT loader_fixture.cpp)
target_link_libraries(loader_main PUBLIC ${CMAKE_DL_LIBS})
target_link_options(loader_main INTERFACE LINKER:--no-as-needed,--disable-new-dtags)
foreach(fixture loader_fixture loader_by_path loader_carrier loader_other_abi)
  add_executable(${fixture})
  target_link_libraries(${fixture} PRIVATE loader_main)
endforeach()
target_link_libraries(loader_by_path PRIVATE -Wl,$<TARGET_FILE:nameless_runtime>)
add_dependencies(loader_by_path nameless_runtime)
target_link_libraries(loader_carrier PRIVATE carried_runtime)
target_link_libraries(loader_other_abi PRIVATE other_runtime)

add_executable(lookup_fixture lookup_fixture.cpp)
target_compile_definitions(lookup_fixture PRIVATE RUNTIME_NAME="libamdhip64.so.${HIPSHOT_ABI}")
target_link_libraries(lookup_fixture PRIVATE hip_headers ${CMAKE_DL_LIBS})

find_package(nlohmann_json REQUIRED)
add_executable(tools_tests
  ab_test.cpp bench_test.cpp conform_test.cpp example_test.cpp explain_test.cpp loader_test.cpp
  log_test.cpp run_test.cpp signals_test.cpp trace_test.cpp tune_test.cpp verbs_test.cpp
  ${PROJECT_SOURCE_DIR}/tools/verbs/explain/repeats.cpp ${PROJECT_SOURCE_DIR}/tools/verbs/tune/race.cpp
  ${PROJECT_SOURCE_DIR}/tools/verbs/trace/recording.cpp ${PROJECT_SOURCE_DIR}/tools/verbs/trace/summary.cpp)
set_source_files_properties(loader_test.cpp PROPERTIES
  COMPILE_DEFINITIONS "WHEEL_FOLDER=\"${wheel}\";OTHER_ABI=\"${other_abi}\"")
target_compile_definitions(tools_tests PRIVATE
  HIPSHOT_CXX_LIBRARY="${HIPSHOT_CXX_LIBRARY}" QUEUE_PROFILER="$<TARGET_FILE:queue_profiler>"
  HIPSHOT_STOCK_LIBRARY="${HIPSHOT_STOCK_LIBRARY}" HIPSHOT_VERSION="${PROJECT_VERSION}")
target_include_directories(tools_tests PRIVATE ${PROJECT_BINARY_DIR}/tools)
target_link_libraries(tools_tests PRIVATE perf_comparison hipshot_common Catch2::Catch2WithMain
                      nlohmann_json::nlohmann_json)
add_dependencies(tools_tests conform_fixture hipshot branching_graph graph-bench graph-topology
                 branching_graph_linked missing_edge hipshot_emulator loader_carrier loader_fixture
                 loader_other_abi loader_by_path ${libraries} hip_caller
                 explain_fixture jacobi_solver lookup_fixture queue_profiler random-programs)
catch_discover_tests(tools_tests TEST_PREFIX "tools: " PROPERTIES TIMEOUT 300)
