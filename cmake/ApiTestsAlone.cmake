# Tests the library of a second ABI at little cost, with the command and emulator of another build.
# The tests to run are those labelled "api".

find_package(Catch2 3.3 REQUIRED)
enable_testing()
include(cmake/HipPrograms.cmake)
add_executable(hipshot IMPORTED GLOBAL)
set_target_properties(hipshot PROPERTIES IMPORTED_LOCATION ${HIPSHOT_COMMAND})

# The stock that CMake links programs to has the other ABI, and must stay out of the process.
link_libraries(amdhip64)
add_link_options(LINKER:--as-needed)

# Optimising the host side of the tests would take longer than running it.
add_compile_options("$<$<COMPILE_LANGUAGE:HIP>:SHELL:-Xarch_host -O0>")
set(HIPSHOT_TEST_FORMATS base)
add_custom_target(api-tests ALL)
add_subdirectory(tests/api EXCLUDE_FROM_ALL)

add_test(NAME exports
         COMMAND ${PROJECT_SOURCE_DIR}/tests/abi/check_exports.sh $<TARGET_FILE:amdhip64>
                 ${HIPSHOT_ABI} ${PROJECT_SOURCE_DIR}/src/abi/exports.def)
add_test(NAME stubs_are_documented
         COMMAND ${PROJECT_SOURCE_DIR}/tests/abi/stubs_are_documented.sh $<TARGET_FILE:amdhip64>
                 ${PROJECT_SOURCE_DIR}/docs/api.md)
set_tests_properties(exports stubs_are_documented PROPERTIES LABELS api)
