add_api_test(rocm7_tests NEW_IN_6_4 rocm7_test.hip)
add_dependencies(rocm7_tests code_tests)  # for its modules
target_compile_definitions(rocm7_tests PRIVATE
  MODULES="${CMAKE_CURRENT_BINARY_DIR}/../code/modules/"
  MODULE_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/../code/module.hip")
