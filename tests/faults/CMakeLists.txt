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

add_executable(exhaustion_tests exhaustion_test.hip shortage.cpp)
target_link_libraries(exhaustion_tests PRIVATE api_test_support amdhip64 ${CMAKE_DL_LIBS})
target_include_directories(exhaustion_tests SYSTEM PRIVATE
  $<TARGET_PROPERTY:hsa-runtime64::hsa-runtime64,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(exhaustion_tests PROPERTIES SKIP_BUILD_RPATH ON ENABLE_EXPORTS ON)
set_property(TARGET exhaustion_tests PROPERTY HIP_ARCHITECTURES gfx90a gfx942)

# Usage: add_exhaustion_test(NAME CASE EMULATOR_OPTIONS [VARIABLE=VALUE...])
function(add_exhaustion_test name case options)
  add_test(NAME exhaustion.${name}
    COMMAND hipshot run --emulate=gpus=2,${options} -- $<TARGET_FILE:exhaustion_tests> ${case})
  set_tests_properties(exhaustion.${name} PROPERTIES ENVIRONMENT "HIPSHOT_LOG=off;${ARGN}" TIMEOUT 300)
endfunction()

foreach(case chain branches events host memory conditional cooperative)
  add_exhaustion_test(${case} ${case} strict)
endforeach()
add_exhaustion_test(long long seed=1)
add_exhaustion_test(cooperative_by_atomics cooperative strict,gfx942)
add_exhaustion_test(published_by_the_gpu conditional strict HIPSHOT_PUBLISH=device)
