# Bad arguments at every entry point. It launches absurd grids, so it needs the emulator.
if(NOT HIPSHOT_TEST_GPU MATCHES "^--emulate")
  return()
endif()

file(GLOB extensions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/hipshot/*.h)
set(lister ${CMAKE_CURRENT_SOURCE_DIR}/list_entry_points.sh)
set(exports ${PROJECT_SOURCE_DIR}/src/abi/exports.def)
add_custom_command(OUTPUT entry_points.def
  COMMAND ${lister} entry_points.def ${exports} ${HIPSHOT_ABI} ${HIPSHOT_DEVICE_COMPILER}
          $<$<BOOL:${HIPSHOT_HIP_HEADERS}>:-I${HIPSHOT_HIP_HEADERS}> -I${HIPSHOT_HIP_INCLUDE_DIR}
          -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/prototypes.h
  DEPENDS ${lister} ${exports} prototypes.h ${extensions} COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(sweep_entry_points DEPENDS entry_points.def)

add_executable(sweep_tests arguments.cpp objects.hip sweep_test.cpp trial.cpp)
target_include_directories(sweep_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(sweep_tests PRIVATE MODULES="${CMAKE_CURRENT_BINARY_DIR}/../code/modules/")
target_compile_options(sweep_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0> -Wno-deprecated-declarations)
target_link_libraries(sweep_tests PRIVATE amdhip64 hip_headers Catch2::Catch2WithMain ${CMAKE_DL_LIBS})
set_target_properties(sweep_tests PROPERTIES SKIP_BUILD_RPATH ON)  # `hipshot run` supplies it.
add_dependencies(sweep_tests code_tests sweep_entry_points)
if(TARGET api-tests)
  add_dependencies(api-tests sweep_tests)
endif()

# The library's own kernels do run, so that a copy or fill out of range faults.
add_test(NAME sweep_tests
  COMMAND hipshot run --emulate=gpus=2,skip-shaders,run=hipshot -- $<TARGET_FILE:sweep_tests>)
set_tests_properties(sweep_tests PROPERTIES ENVIRONMENT HIPSHOT_LOG=off LABELS api TIMEOUT 300)
