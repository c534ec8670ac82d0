# Random programs against a model. Where both runtimes match it on one program, they match each other.

find_package(CLI11 REQUIRED)
add_library(mix_kernels STATIC kernels.hip)
target_include_directories(mix_kernels PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(mix_kernels INTERFACE hip_headers fmt::fmt CLI11::CLI11 Threads::Threads)
also_compile_for("gfx942;gfx1100" mix_kernels)
# Optimising the programs that use it would take longer than running them.
target_compile_options(mix_kernels INTERFACE -O1)

add_executable(random-programs
  capture.cpp cells.cpp conditional.cpp dag.cpp graph_life.cpp hand_over.cpp main.cpp misuse.cpp
  program.cpp run.cpp script.cpp streams.cpp work.cpp writer.cpp)
target_link_libraries(random-programs PRIVATE mix_kernels)

# Usage: add_program_test(NAME "OPTIONS OF hipshot run" ENVIRONMENT ARGUMENTS...)
function(add_program_test name options environment)
  add_test(NAME random_programs.${name}
           COMMAND hipshot run ${options} -- $<TARGET_FILE:random-programs> ${ARGN})
  set_tests_properties(random_programs.${name} PROPERTIES
    ENVIRONMENT "HIPSHOT_LOG=off;${environment}" TIMEOUT 300)
endfunction()

set(gpu ${HIPSHOT_TEST_GPU})
if(gpu MATCHES "^--emulate=")
  string(APPEND gpu ,index-last)
  # With an odd seed, rings are short, and so work soon joins a backlog.
  add_program_test(far_ahead ${gpu},gpus=4,slow=20,seed=1 HIPSHOT_RUN_AHEAD_KIB=64
                   --first 2000 --count 100)
  add_program_test(gfx942 ${gpu},gpus=4,gfx942,seed=2 "" --first 3000 --count 100)
  add_program_test(gfx1100 ${gpu},gfx1100,seed=2 "" --first 3100 --count 100)
  add_program_test(gfx1100_on_device ${gpu},gfx1100,apu,seed=3 HIPSHOT_PUBLISH=device
                   --first 3200 --count 40)
  add_program_test(pm4 ${gpu},gfx1100,seed=2 HIPSHOT_PUBLISH=pm4 --first 6000 --count 200)
  add_program_test(pm4_far_ahead ${gpu},gfx1100,slow=20,seed=1
                   "HIPSHOT_PUBLISH=pm4;HIPSHOT_RUN_AHEAD_KIB=64;GPU_MAX_HW_QUEUES=1" --first 6200 --count 60)
  add_program_test(gfx1100_stock "--stock;${HIPSHOT_TEST_GPU},gfx1100" DEBUG_HIP_FORCE_GRAPH_QUEUES=1
                   --suit-stock --count 20)
  # The programs must go on reaching learnt schedules, ten at least here.
  add_test(NAME random_programs.reach_learning
           COMMAND sh -c "test $(\"$@\" 2>&1 | grep -c 'schedule that it has learnt') -ge 10" sh
                   $<TARGET_FILE:hipshot> explain --emulate -- $<TARGET_FILE:random-programs> --count 100)
  foreach(count 1 8)
    add_program_test(queues_${count} ${gpu},slow=20,seed=${count} GPU_MAX_HW_QUEUES=${count}
                     --first 4${count}00 --count 60)
  endforeach()
endif()
set(first 0)
foreach(format IN LISTS HIPSHOT_TEST_FORMATS)
  add_program_test(format_${format} "${gpu}" HIPSHOT_DISPATCH_FORMAT=${format}
                   --first ${first} --count 300)
  math(EXPR first "${first} + 300")
endforeach()
add_program_test(on_device "${gpu}" HIPSHOT_PUBLISH=device --first 5000 --count 200)
add_program_test(suiting_stock "${HIPSHOT_TEST_GPU}" "" --suit-stock --count 100)
# Stock loses some waits between the queues of a graph, so it gets one for each.
add_program_test(stock "--stock;${HIPSHOT_TEST_GPU}" DEBUG_HIP_FORCE_GRAPH_QUEUES=1
                 --suit-stock --count 100)
