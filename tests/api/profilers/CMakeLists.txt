add_api_test(roctracer_tests roctracer_test.hip)
target_include_directories(roctracer_tests PRIVATE ${PROJECT_SOURCE_DIR}/include)

hipshot_exports(calls ABI ${HIPSHOT_ABI} FORMAT "EXPORT(@index@, @symbol@, @slot@)\n")
file(CONFIGURE OUTPUT exports.inc CONTENT "${calls}")
add_library(counting_tool MODULE counting_tool.cpp)
target_include_directories(counting_tool PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(counting_tool PRIVATE hip_headers ${CMAKE_DL_LIBS})
add_library(launch_tool MODULE launch_tool.cpp)
target_link_libraries(launch_tool PRIVATE hip_headers)
add_executable(tool_tests tool_test.hip)
target_compile_definitions(tool_tests PRIVATE TOOL="$<TARGET_FILE:launch_tool>")
target_link_libraries(tool_tests PRIVATE api_test_support)
add_dependencies(tool_tests launch_tool queue_profiler)

# Without the real rocprofiler-register, these three are only linted.
if(NOT HIPSHOT_ROCPROFILER_REGISTER)
  set_target_properties(counting_tool launch_tool tool_tests PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

foreach(program code_tests graph_tests launch_tests memory_tests rocm7_tests runtime_tests texture_tests)
  if(TARGET ${program})
    add_test(NAME ${program}.under_tool
             COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:${program}> --rng-seed 1)
    set_tests_properties(${program}.under_tool PROPERTIES TIMEOUT 300
      ENVIRONMENT "LD_PRELOAD=$<TARGET_FILE:counting_tool>;HIPSHOT_DISPATCH_FORMAT=base"
      PASS_REGULAR_EXPRESSION "the tool saw each of [0-9]+ calls once"
      FAIL_REGULAR_EXPRESSION "FAILED|and the tool saw")
  endif()
endforeach()

foreach(case attached late)
  add_test(NAME tool_tests.${case}
           COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:tool_tests> [${case}])
endforeach()
set_tests_properties(tool_tests.attached PROPERTIES TIMEOUT 300 ENVIRONMENT
  "LD_PRELOAD=$<TARGET_FILE:launch_tool>;HSA_TOOLS_LIB=$<TARGET_FILE:queue_profiler>;HSA_TOOLS_ROCPROFILER_V1_TOOLS=1")
set_tests_properties(tool_tests.late PROPERTIES TIMEOUT 300 ENVIRONMENT HIPSHOT_PUBLISH=device)
