add_api_test(launch_tests
  allocation_count.cpp counts.hip in_flight.hip random_graph.hip random_graph_tests.hip)
