add_api_test(memory_tests
  allocation_test.hip borrowed_test.hip graph_memory_test.hip host_memory_test.hip managed_test.hip
  pools_test.hip sharing_test.hip transfers_test.hip virtual_memory_test.hip)
target_link_libraries(memory_tests PRIVATE hsa-runtime64::hsa-runtime64)
# Stock 7.2 refuses every batch in a stream.
add_api_test(memory_6_4_tests NEW_IN_6_4 BROKEN_IN_STOCK_7 batch_test.hip)

# Without the driver's shared virtual memory, registered pages have other addresses on a GPU and
# managed ones are pinned. With XNACK, a GPU reaches pageable memory.
foreach(setting HSA_USE_SVM=0 HSA_XNACK=1)
  add_test(NAME memory_tests.${setting}
    COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:memory_tests>)
  set_tests_properties(memory_tests.${setting} PROPERTIES ENVIRONMENT ${setting} TIMEOUT 300)
endforeach()

# The host must never touch device memory on a GPU with a small BAR.
if(HIPSHOT_TEST_GPU MATCHES "^--emulate=")
  foreach(name launch_tests memory_tests)
    add_test(NAME ${name}.small_bar
      COMMAND hipshot run ${HIPSHOT_TEST_GPU},small-bar -- $<TARGET_FILE:${name}>)
    set_tests_properties(${name}.small_bar PROPERTIES TIMEOUT 300)
  endforeach()
endif()
