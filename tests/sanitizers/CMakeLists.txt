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

# Usage: add_sanitized_test(PROGRAM [VARIANT NAME] [EMULATE OPTION] [SET VARIABLE=VALUE] ARGUMENTS...)
# The emulator's option is left out on a real GPU.
function(add_sanitized_test program)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "VARIANT;EMULATE;SET" "")
  string(JOIN . name ${program} ${arg_VARIANT})
  set(gpu ${HIPSHOT_TEST_GPU})
  if(gpu MATCHES "^--emulate=")
    string(JOIN , gpu ${gpu} ${arg_EMULATE})
  endif()
  foreach(sanitizer runtime format IN ZIP_LISTS sanitizers runtimes formats)
    set(folder ${PROJECT_BINARY_DIR}/${sanitizer})
    set(settings ${environment} ${arg_SET} LD_PRELOAD=${folder}/lib/libclang_rt.${runtime}-x86_64.so)
    if(NOT arg_EMULATE MATCHES gfx942)  # It takes base packets only.
      list(APPEND settings HIPSHOT_DISPATCH_FORMAT=${format})
    endif()
    add_test(NAME ${name}.${sanitizer} CONFIGURATIONS sanitized
             COMMAND ${folder}/bin/hipshot run ${gpu} -- $<TARGET_FILE:${program}>
                     ${arg_UNPARSED_ARGUMENTS})
    set_tests_properties(${name}.${sanitizer} PROPERTIES
      LABELS sanitized TIMEOUT 600 ENVIRONMENT "${settings}")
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
add_sanitized_test(random-programs VARIANT on_device SET HIPSHOT_PUBLISH=device
                   --first 6000 --count 60)
add_sanitized_test(random-programs VARIANT far_ahead EMULATE slow=20 SET HIPSHOT_RUN_AHEAD_KIB=64
                   --first 7000 --count 60)
if(HIPSHOT_EMULATOR)
  add_sanitized_test(demand_tests EMULATE gfx942,strict,seed=2 --rng-seed 1)
endif()
add_sanitized_test(graph-load --shrink 1000)
