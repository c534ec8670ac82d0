# The benchmarks. Those that call HIP are linked to stock, and use only the public API.

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(perf_shapes STATIC shapes.cpp ab/rows.cpp)
target_include_directories(perf_shapes PUBLIC .)
target_link_libraries(perf_shapes PUBLIC fmt::fmt)

add_library(perf_workload STATIC kernels.hip workload.cpp)
target_include_directories(perf_workload PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(perf_workload PUBLIC perf_shapes hip_headers ${CMAKE_DL_LIBS})

also_compile_for(gfx1100 perf_workload)

add_executable(graph-topology topology.cpp)
target_link_libraries(graph-topology PRIVATE perf_workload CLI11::CLI11)

add_executable(graph-measure
  ab/calls.cpp ab/measure.cpp ab/measure_edits.cpp ab/measure_launches.cpp ab/measure_lifetimes.cpp
  ab/measure_running_ahead.cpp ab/measure_streams.cpp ab/measure_tracing.cpp)
target_include_directories(graph-measure PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(graph-measure PRIVATE perf_workload Threads::Threads)

if(HIPSHOT_ROCPROFILER_REGISTER)
  add_library(idle_tool MODULE ab/idle_tool.cpp)
  set_target_properties(idle_tool PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(graph-measure idle_tool)
endif()

add_executable(graph-floor ab/floor.cpp)
target_link_libraries(graph-floor PRIVATE perf_shapes hsa-runtime64::hsa-runtime64)

add_library(perf_comparison STATIC
  ab/comparison.cpp ab/report_chart.cpp ab/report_json.cpp ab/report_text.cpp)
target_link_libraries(perf_comparison PUBLIC perf_shapes hipshot_launcher
                      PRIVATE nlohmann_json::nlohmann_json)

add_executable(graph-bench ab/main.cpp)
target_link_libraries(graph-bench PRIVATE perf_comparison CLI11::CLI11)
add_dependencies(graph-bench graph-measure graph-floor)
