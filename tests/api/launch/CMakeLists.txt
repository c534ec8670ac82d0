add_api_test(launch_tests
  allocation_count.cpp counts.hip in_flight.hip kernargs.hip random_graph.hip
  random_graph_tests.hip)
target_link_libraries(launch_tests PRIVATE hsa-runtime64::hsa-runtime64)
