# What the library does when programs, kernels and machines go wrong. These need the emulator.

# Each scenario takes a process of its own.
add_executable(fault_scenarios scenarios.hip)
add_executable(fault_loader loader.cpp)
target_link_libraries(fault_loader PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_library(fault_plugin MODULE plugin.hip)

add_executable(fault_tests process_test.cpp)
target_include_directories(fault_tests PRIVATE ../tools)
target_compile_definitions(fault_tests PRIVATE PLUGIN="$<TARGET_FILE:fault_plugin>")
target_link_libraries(fault_tests PRIVATE hipshot_launcher Catch2::Catch2WithMain)
add_dependencies(fault_tests fault_scenarios fault_loader fault_plugin hipshot hipshot_emulator)
add_test(NAME fault_tests COMMAND fault_tests)
