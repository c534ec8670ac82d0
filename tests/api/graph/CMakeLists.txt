add_api_test(graph_tests capture_test.hip lifetime_test.hip nodes_test.hip store_test.hip)
add_api_test(graph_6_4_tests NEW_IN_6_4 batch_and_generic_nodes_test.hip)
set_source_files_properties(capture_test.hip PROPERTIES COMPILE_OPTIONS -fno-offload-uniform-block)
