# Graphs as PM4 buffers. The cases count packets and words, so they need the emulator.

if(NOT HIPSHOT_EMULATOR)
  return()
endif()

add_executable(pm4_tests ../support.hip pm4_test.hip)
set_property(TARGET pm4_tests PROPERTY HIP_ARCHITECTURES gfx90a gfx1100)
target_include_directories(pm4_tests PRIVATE .. ../launch ${PROJECT_SOURCE_DIR})
target_link_libraries(pm4_tests PRIVATE Catch2::Catch2WithMain ${CMAKE_DL_LIBS})

# Usage: add_pm4_test(NAME "VERB AND OPTIONS OF hipshot" ENVIRONMENT CASES)
function(add_pm4_test name command environment cases)
  add_test(NAME pm4_tests.${name} COMMAND hipshot ${command} -- $<TARGET_FILE:pm4_tests> ${cases})
  set_tests_properties(pm4_tests.${name} PROPERTIES
    ENVIRONMENT "HIPSHOT_PUBLISH=pm4;${environment}" TIMEOUT 300)
endfunction()

# An even seed leaves the rings their usual room, on which the counts depend.
set(strict "run;--emulate=gfx1100,index-last,seed=2")
add_pm4_test(strict "${strict}" "" ~[.])
add_pm4_test(one_queue "${strict}" GPU_MAX_HW_QUEUES=1 [one-queue])
add_pm4_test(one_queue_in_order "run;--emulate=gfx1100" GPU_MAX_HW_QUEUES=1 [one-queue])
add_pm4_test(far_ahead "run;--emulate=gfx1100,skip-shaders,slow=1" HIPSHOT_RUN_AHEAD_KIB=2048
             [far-ahead])
add_pm4_test(profiled "run;--emulate=gfx1100" HSA_TOOLS_LIB=$<TARGET_FILE:queue_profiler>
             [as-packets])

add_pm4_test(unsupported "run;--emulate=gfx90a" "" [as-packets])
set_tests_properties(pm4_tests.unsupported PROPERTIES PASS_REGULAR_EXPRESSION
  "hipshot: HIPSHOT_PUBLISH=pm4 is for gfx10.3, gfx11 and gfx11.5, [^\n]* gfx90a\n.*All tests passed"
  FAIL_REGULAR_EXPRESSION "HIPSHOT_PUBLISH.*HIPSHOT_PUBLISH")

add_pm4_test(trap "run;--emulate=gfx1100" "" [trap])
set_tests_properties(pm4_tests.trap PROPERTIES PASS_REGULAR_EXPRESSION
  "hipshot: GPU 0: [^\n]* in a kernel in a PM4 buffer .*All tests passed")

add_pm4_test(explained "explain;--emulate=gfx1100" "" [scratch])
set_tests_properties(pm4_tests.explained PROPERTIES PASS_REGULAR_EXPRESSION
  "the host copies 3 packets, since 10 dispatches lie in 2 PM4 buffers of [0-9]+ words")
