# Runs the test programs, as they are, on the library's sanitized builds. `./dev sanitize` makes
# those, each with a copy of the command, and only `ctest -C sanitized` runs these tests.

set(sanitizers address thread)
set(runtimes asan tsan)
set(formats 4 base)
set(environment
  ASAN_OPTIONS=allocator_may_return_null=1
  LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp:print_suppressions=0
  UBSAN_OPTIONS=print_stacktrace=1
  TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/threads.supp:allocator_may_return_null=1)

function(add_sanitized_test program)
  foreach(sanitizer runtime format IN ZIP_LISTS sanitizers runtimes formats)
    set(folder ${PROJECT_BINARY_DIR}/${sanitizer})
    set(preload ${folder}/lib/libclang_rt.${runtime}-x86_64.so)
    add_test(NAME ${program}.${sanitizer} CONFIGURATIONS sanitized
             COMMAND ${folder}/bin/hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:${program}> ${ARGN})
    set_tests_properties(${program}.${sanitizer} PROPERTIES LABELS sanitized TIMEOUT 600 ENVIRONMENT
      "${environment};LD_PRELOAD=${preload};HIPSHOT_DISPATCH_FORMAT=${format}")
  endforeach()
endfunction()

get_directory_property(families DIRECTORY ../api SUBDIRECTORIES)
foreach(family IN LISTS families)
  get_directory_property(programs DIRECTORY ${family} TESTS)
  list(FILTER programs INCLUDE REGEX "\\.format_base$")
  list(TRANSFORM programs REPLACE "\\.format_base$" "")
  foreach(program IN LISTS programs)
    # A sanitizer's `new` does not pass the malloc with which that case counts.
    add_sanitized_test(${program} --rng-seed 1 "~a relaunch allocates nothing")
  endforeach()
endforeach()
add_sanitized_test(random-programs --first 1000 --count 300)
add_sanitized_test(graph-load --shrink 1000)
