# Parsers, and the compiling of the library's own kernels, whose result is run on a GPU.
add_executable(code_unit_tests code_test.cpp)
target_include_directories(code_unit_tests PRIVATE ${PROJECT_BINARY_DIR}/src)
target_link_libraries(code_unit_tests PRIVATE
  amdhip64 hipshot_core kpack_writer Catch2::Catch2WithMain)
add_test(NAME code_unit_tests
         COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:code_unit_tests>)
