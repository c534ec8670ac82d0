# Random programs against a model. Where both runtimes match it on one program, they match each other.

find_package(CLI11 REQUIRED)
add_library(mix_kernels STATIC kernels.hip)
target_include_directories(mix_kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(mix_kernels INTERFACE hip_headers fmt::fmt CLI11::CLI11 Threads::Threads)
# Optimising the programs that use it would take longer than running them.
target_compile_options(mix_kernels INTERFACE -O1)

add_executable(random-programs
  capture.cpp cells.cpp dag.cpp graph_life.cpp main.cpp misuse.cpp program.cpp
  script.cpp streams.cpp work.cpp writer.cpp)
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
  string(APPEND gpu ,strict)
endif()
set(first 0)
foreach(format IN LISTS HIPSHOT_TEST_FORMATS)
  add_program_test(format_${format} "${gpu}" HIPSHOT_DISPATCH_FORMAT=${format}
                   --first ${first} --count 300)
  math(EXPR first "${first} + 300")
endforeach()
add_program_test(suiting_stock "${HIPSHOT_TEST_GPU}" "" --suit-stock --count 100)
# Left to run work at once, stock gets some programs wrong in some runs.
set(serialised AMD_SERIALIZE_KERNEL=3 AMD_SERIALIZE_COPY=3 DEBUG_HIP_FORCE_GRAPH_QUEUES=1)
add_program_test(stock "--stock;${HIPSHOT_TEST_GPU}" "${serialised}" --suit-stock --count 100)
