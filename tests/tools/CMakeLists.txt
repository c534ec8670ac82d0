# The hipshot command, the example and the benchmarks, run as a user would on the emulator.

if(NOT HIPSHOT_EMULATOR)
  return()
endif()

find_package(Catch2 3 REQUIRED)
include(Catch)

add_executable(conform_fixture conform_fixture.cpp)
target_compile_definitions(conform_fixture PRIVATE HIPSHOT_STOCK_LIBRARY="${HIPSHOT_STOCK_LIBRARY}")
target_link_libraries(conform_fixture PRIVATE Catch2::Catch2WithMain ${CMAKE_DL_LIBS})

add_executable(tools_tests bench_test.cpp conform_test.cpp example_test.cpp run_test.cpp)
target_compile_definitions(tools_tests PRIVATE
  HIPSHOT_CXX_LIBRARY="${HIPSHOT_CXX_LIBRARY}"
  HIPSHOT_STOCK_LIBRARY="${HIPSHOT_STOCK_LIBRARY}" HIPSHOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tools_tests PRIVATE perf_comparison Catch2::Catch2WithMain)
add_dependencies(tools_tests conform_fixture hipshot branching_graph graph-bench graph-topology
                 branching_graph_linked hipshot_emulator)
catch_discover_tests(tools_tests TEST_PREFIX "tools: " PROPERTIES TIMEOUT 300)
