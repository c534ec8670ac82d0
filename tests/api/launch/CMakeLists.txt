add_api_test(launch_tests
  allocation_count.cpp conditional_test.hip counts.hip in_flight.hip kernargs.hip visibility.hip)
target_include_directories(launch_tests PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(launch_tests PRIVATE hsa-runtime64::hsa-runtime64)

if(HIPSHOT_EMULATOR)
  add_test(NAME launch_tests.fresh
           COMMAND hipshot run --emulate -- $<TARGET_FILE:launch_tests> [fresh])
endif()

add_library(queue_profiler MODULE queue_profiler.cpp)
target_link_libraries(queue_profiler PRIVATE hsa-runtime64::hsa-runtime64)
add_test(NAME launch_tests.profiled
         COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:launch_tests> [profiled])
set_tests_properties(launch_tests.profiled PROPERTIES
  ENVIRONMENT HSA_TOOLS_LIB=$<TARGET_FILE:queue_profiler> TIMEOUT 300)

add_test(NAME launch_tests.profiled_on_device
         COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:launch_tests> [intercepted])
set_tests_properties(launch_tests.profiled_on_device PROPERTIES
  ENVIRONMENT "HSA_TOOLS_LIB=$<TARGET_FILE:queue_profiler>;HIPSHOT_PUBLISH=device" TIMEOUT 300)

# Conditional nodes and large graphs again, with the GPU publishing them.
foreach(format IN LISTS HIPSHOT_TEST_FORMATS)
  api_test_gpu(gpu ${format})
  add_test(NAME launch_tests.on_device_format_${format}
           COMMAND hipshot run ${gpu} -- $<TARGET_FILE:launch_tests> [publishing])
  set_tests_properties(launch_tests.on_device_format_${format} PROPERTIES LABELS api TIMEOUT 300
    ENVIRONMENT "HIPSHOT_PUBLISH=device;HIPSHOT_DISPATCH_FORMAT=${format}")
endforeach()
