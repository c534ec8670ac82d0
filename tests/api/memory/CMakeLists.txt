add_api_test(memory_tests allocation_test.hip graph_memory_test.hip transfers_test.hip)
add_api_test(memory_6_4_tests NEW_IN_6_4 batch_test.hip)
