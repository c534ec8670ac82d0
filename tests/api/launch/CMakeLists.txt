add_api_test(launch_tests
  allocation_count.cpp counts.hip in_flight.hip kernargs.hip random_graph.hip
  random_graph_tests.hip visibility.hip)
target_link_libraries(launch_tests PRIVATE hsa-runtime64::hsa-runtime64)

add_library(queue_profiler MODULE queue_profiler.cpp)
target_link_libraries(queue_profiler PRIVATE hsa-runtime64::hsa-runtime64)
add_test(NAME launch_tests.profiled
         COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:launch_tests> [profiled])
set_tests_properties(launch_tests.profiled PROPERTIES
  ENVIRONMENT HSA_TOOLS_LIB=$<TARGET_FILE:queue_profiler> TIMEOUT 300)
