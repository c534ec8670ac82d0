set(modules MODULES="${CMAKE_CURRENT_BINARY_DIR}/../code/modules/"
            MODULE_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/../code/module.hip")

add_api_test(rocm7_tests rocm7_test.hip)
add_dependencies(rocm7_tests code_tests)  # for its modules
target_compile_definitions(rocm7_tests PRIVATE ${modules})

# Stock 7.2 lacks these calls, so the program is linked to hipshot.
add_executable(later_calls_tests later_calls_test.hip)
add_dependencies(later_calls_tests code_tests)
target_compile_definitions(later_calls_tests PRIVATE ${modules})
target_link_libraries(later_calls_tests PRIVATE api_test_support amdhip64)
set_target_properties(later_calls_tests PROPERTIES SKIP_BUILD_RPATH ON)  # `hipshot run` supplies it.
add_test(NAME later_calls_tests
         COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:later_calls_tests>)

add_executable(describe_pointers describe_pointers.cpp)
target_link_libraries(describe_pointers PRIVATE hip_headers ${HIPSHOT_STOCK_LIBRARY})
target_link_options(describe_pointers PRIVATE LINKER:-rpath-link,${HIPSHOT_ROCM_LIBRARY_DIR})
add_test(NAME described_as_by_stock.pointers
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../runtime/same_as_stock.sh $<TARGET_FILE:hipshot>
                 ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:describe_pointers>)
set_tests_properties(later_calls_tests described_as_by_stock.pointers PROPERTIES TIMEOUT 300)
