# Random programs against a model. Where both runtimes match it on one program, they match each other.

find_package(CLI11 REQUIRED)
add_executable(random-programs
  capture.cpp cells.cpp dag.cpp graph_life.cpp kernels.hip main.cpp misuse.cpp program.cpp
  script.cpp streams.cpp work.cpp writer.cpp)
target_include_directories(random-programs PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(random-programs PRIVATE hip_headers fmt::fmt CLI11::CLI11 Threads::Threads)
target_compile_options(random-programs PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)

# Usage: add_program_test(NAME "OPTIONS OF hipshot run" ENVIRONMENT ARGUMENTS...)
function(add_program_test name options environment)
  add_test(NAME random_programs.${name}
           COMMAND hipshot run ${options} -- $<TARGET_FILE:random-programs> ${ARGN})
  set_tests_properties(random_programs.${name} PROPERTIES
    ENVIRONMENT "HIPSHOT_LOG=off;${environment}" TIMEOUT 300)
endfunction()

set(first 0)
foreach(format IN LISTS HIPSHOT_TEST_FORMATS)
  add_program_test(format_${format} "${HIPSHOT_TEST_GPU}" HIPSHOT_DISPATCH_FORMAT=${format}
                   --first ${first} --count 300)
  math(EXPR first "${first} + 300")
endforeach()
add_program_test(suiting_stock "${HIPSHOT_TEST_GPU}" "" --suit-stock --count 100)
add_program_test(stock "--stock;${HIPSHOT_TEST_GPU}" "" --suit-stock --count 100)
