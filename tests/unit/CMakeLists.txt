# Tests of the library's inner parts. Those of rings need ROCr, and so a GPU or the emulator.
add_executable(unit_tests aql_test.cpp backlog_test.cpp base_test.cpp pm4_test.cpp ranges_test.cpp
                          run_ahead_test.cpp schedule_test.cpp source_test.cpp)
target_link_libraries(unit_tests PRIVATE hipshot_core Catch2::Catch2WithMain)
add_test(NAME unit COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:unit_tests>)
add_test(NAME include_cycles
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/include_cycles.sh ${PROJECT_SOURCE_DIR}/src)
add_subdirectory(code)
