# Tests of the public API. They are linked to stock, as a user's program is, and `hipshot run` puts
# either runtime under them.

# Optimising the host side of the tests would take longer than running it.
add_compile_options("$<$<COMPILE_LANGUAGE:HIP>:SHELL:-Xarch_host -O0>")

set(HIPSHOT_TEST_GPU "--emulate=gpus=2,seed=1" CACHE STRING
    "What `hipshot run` is told in the API tests; empty for the machine's own GPUs")
set(HIPSHOT_TEST_FORMATS base 3 4 CACHE STRING "The dispatch formats that the API tests use")

# All of them run on the emulated Radeon too.
if(HIPSHOT_EMULATOR AND NOT gfx1100 IN_LIST CMAKE_HIP_ARCHITECTURES)
  list(APPEND CMAKE_HIP_ARCHITECTURES gfx1100)
endif()

add_library(api_test_support OBJECT support.hip)
target_include_directories(api_test_support PUBLIC . ${PROJECT_SOURCE_DIR})
target_link_libraries(api_test_support PUBLIC Catch2::Catch2WithMain ${CMAKE_DL_LIBS})

# An emulated GPU is strict for hipshot, with another seed in each format.
function(api_test_gpu result format)
  set(gpu ${HIPSHOT_TEST_GPU})
  if(gpu MATCHES "^--emulate=")
    list(FIND HIPSHOT_TEST_FORMATS ${format} seed)
    string(APPEND gpu ,index-last,seed=${seed})
  endif()
  set(${result} ${gpu} PARENT_SCOPE)
endfunction()

# Runs a test program on hipshot in each dispatch format, and on the emulated gfx1100 with and without
# PM4 buffers. As the check on the emulator and on the tests themselves, it runs on stock too, unless it
# needs calls that are NEW_IN_6_4 and stock is the SDK's 6.3, or they are BROKEN_IN_STOCK_7 and stock is
# that.
function(add_api_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NEW_IN_6_4;BROKEN_IN_STOCK_7" "" "")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE api_test_support)
  set(program -- $<TARGET_FILE:${name}> --rng-seed 1)
  foreach(format IN LISTS HIPSHOT_TEST_FORMATS)
    api_test_gpu(gpu ${format})
    add_test(NAME ${name}.format_${format} COMMAND hipshot run ${gpu} ${program})
    set_tests_properties(${name}.format_${format} PROPERTIES
      ENVIRONMENT HIPSHOT_DISPATCH_FORMAT=${format} LABELS api TIMEOUT 300)
  endforeach()
  set(radeon --emulate=gfx1100,gpus=2,seed=4)
  if(HIPSHOT_EMULATOR)
    add_test(NAME ${name}.gfx1100 COMMAND hipshot run ${radeon},index-last ${program})
    set_tests_properties(${name}.gfx1100 PROPERTIES
      ENVIRONMENT HIPSHOT_DISPATCH_FORMAT=base TIMEOUT 300)
    # The cases tagged [aql] count what a launch of AQL packets takes. pm4/ counts for buffers.
    add_test(NAME ${name}.pm4 COMMAND hipshot run ${radeon},index-last ${program} ~[aql])
    set_tests_properties(${name}.pm4 PROPERTIES
      ENVIRONMENT "HIPSHOT_DISPATCH_FORMAT=base;HIPSHOT_PUBLISH=pm4" TIMEOUT 300)
  endif()
  if(arg_NEW_IN_6_4 AND HIPSHOT_ABI EQUAL 6)
    target_link_libraries(${name} PRIVATE amdhip64)
    set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)  # `hipshot run` supplies it.
  elseif(HIPSHOT_ABI EQUAL 6 OR NOT arg_BROKEN_IN_STOCK_7)
    add_test(NAME ${name}.stock COMMAND hipshot run --stock ${HIPSHOT_TEST_GPU} ${program})
    set_tests_properties(${name}.stock PROPERTIES TIMEOUT 300)
    if(HIPSHOT_EMULATOR)
      add_test(NAME ${name}.gfx1100_stock COMMAND hipshot run --stock ${radeon} ${program})
      set_tests_properties(${name}.gfx1100_stock PROPERTIES TIMEOUT 300)
    endif()
  endif()
endfunction()

add_subdirectory(code)
add_subdirectory(demands)
add_subdirectory(graph)
add_subdirectory(launch)
add_subdirectory(memory)
add_subdirectory(pm4)
add_subdirectory(runtime)
add_subdirectory(sweep)
add_subdirectory(texture)
if(HIPSHOT_ABI EQUAL 7)
  add_subdirectory(v7)
endif()
add_subdirectory(profilers)  # It runs the others' programs too.
