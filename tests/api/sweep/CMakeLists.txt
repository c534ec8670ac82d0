# Bad arguments at every entry point. It launches absurd grids, so it needs the emulator.
if(NOT HIPSHOT_TEST_GPU MATCHES "^--emulate")
  return()
endif()

file(GLOB extensions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/hipshot/*.h)
set(lister ${CMAKE_CURRENT_SOURCE_DIR}/list_entry_points.sh)
set(exports ${CMAKE_CURRENT_BINARY_DIR}/symbols.txt)
hipshot_exports(symbols ABI ${HIPSHOT_ABI} FORMAT "@symbol@\n")
file(CONFIGURE OUTPUT ${exports} CONTENT "${symbols}")
add_custom_command(OUTPUT entry_points.def
  COMMAND ${lister} entry_points.def ${exports} ${HIPSHOT_DEVICE_COMPILER}
          $<$<BOOL:${HIPSHOT_HIP_HEADERS}>:-I${HIPSHOT_HIP_HEADERS}> -I${HIPSHOT_HIP_INCLUDE_DIR}
          -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/prototypes.h
  DEPENDS ${lister} ${exports} prototypes.h ${extensions} ${PROJECT_SOURCE_DIR}/src/abi/v7/later_calls.h
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(sweep_entry_points DEPENDS entry_points.def)

add_library(sweep OBJECT arguments.cpp entry_points.cpp objects.hip trial.cpp)
target_include_directories(sweep PUBLIC ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
target_compile_definitions(sweep PRIVATE MODULES="${CMAKE_CURRENT_BINARY_DIR}/../code/modules/")
target_compile_options(sweep PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O0> -Wno-deprecated-declarations)
target_link_libraries(sweep PUBLIC amdhip64 hip_headers ${CMAKE_DL_LIBS})
add_dependencies(sweep code_tests sweep_entry_points)
set(CMAKE_SKIP_BUILD_RPATH ON)  # `hipshot run` supplies the runtime.

# The library's own kernels do run, so that a copy or fill out of range faults.
add_executable(sweep_tests sweep_test.cpp)
target_link_libraries(sweep_tests PRIVATE sweep Catch2::Catch2WithMain)
add_test(NAME sweep_tests
  COMMAND hipshot run --emulate=gpus=2,skip-shaders,run=hipshot -- $<TARGET_FILE:sweep_tests>)
set_tests_properties(sweep_tests PROPERTIES ENVIRONMENT HIPSHOT_LOG=off LABELS api TIMEOUT 300)

if(HIPSHOT_ABI EQUAL 7)  # The SDK's stock of ABI 6 is older than the library.
  add_executable(sweep_codes compare_codes.cpp)
  target_link_libraries(sweep_codes PRIVATE sweep)
  add_test(NAME error_codes_as_on_stock
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare_codes.sh $<TARGET_FILE:hipshot>
            $<TARGET_FILE:sweep_codes>)
  set_tests_properties(error_codes_as_on_stock PROPERTIES ENVIRONMENT HIPSHOT_LOG=off TIMEOUT 900)
endif()
