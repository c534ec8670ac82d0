# The runtime under pressure: a GPU that is held up, a host that runs far ahead, many streams.
# Only the kernels are HIP, so that the cases are not compiled again for each GPU.

add_executable(pressure_tests
  caller.cpp footprint.cpp kernels.hip main.cpp pressure.cpp threads.cpp
  hangs_test.cpp leftovers_test.cpp queues_test.cpp results_test.cpp running_ahead_test.cpp
  waiting_test.cpp)
target_link_libraries(pressure_tests PRIVATE api_test_support hip_headers hsa-runtime64::hsa-runtime64)
# It defines calls of ROCr's, to count what the runtime creates.
set_target_properties(pressure_tests PROPERTIES ENABLE_EXPORTS ON HIP_ARCHITECTURES "gfx90a;gfx942")

foreach(subject hangs leftovers queues results running_ahead waiting)
  set(program --emulate -- $<TARGET_FILE:pressure_tests> [${subject}])
  add_test(NAME pressure.${subject} COMMAND hipshot run ${program})
  add_test(NAME pressure.${subject}.stock COMMAND hipshot run --stock ${program})
  set_tests_properties(pressure.${subject} pressure.${subject}.stock PROPERTIES LABELS pressure)
endforeach()
