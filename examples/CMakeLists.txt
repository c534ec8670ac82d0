set_directory_properties(PROPERTIES LABELS rocm)

# Compiled once; linked to stock, as a user's program is, and directly to hipshot.
add_library(branching_graph_code OBJECT branching_graph.hip)

add_executable(branching_graph)
target_link_libraries(branching_graph PRIVATE branching_graph_code)

add_executable(branching_graph_linked $<TARGET_OBJECTS:branching_graph_code>)
set_target_properties(branching_graph_linked PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(branching_graph_linked PRIVATE amdhip64)
# ROCm's folder holds stock under the same name, so hipshot's must come first in the run path.
target_link_options(branching_graph_linked BEFORE PRIVATE LINKER:-rpath,$<TARGET_FILE_DIR:amdhip64>)
set_target_properties(branching_graph_linked PROPERTIES SKIP_BUILD_RPATH ON)

add_executable(missing_edge missing_edge.hip)

add_rccl_program(tensor_parallel tensor_parallel.hip)

add_executable(jacobi_solver jacobi_solver.hip)
target_include_directories(jacobi_solver PRIVATE ${PROJECT_SOURCE_DIR}/include)
if(HIPSHOT_EMULATOR)
  set(program -- $<TARGET_FILE:branching_graph> check)
  add_test(NAME branching_graph.hipshot COMMAND hipshot run --emulate=strict ${program})
  add_test(NAME branching_graph.stock COMMAND hipshot run --stock --emulate ${program})
  set_tests_properties(branching_graph.hipshot branching_graph.stock PROPERTIES TIMEOUT 300)
  foreach(way host device)
    add_test(NAME jacobi_solver.${way}_publishes
             COMMAND hipshot run --emulate=strict -- $<TARGET_FILE:jacobi_solver>)
    set_tests_properties(jacobi_solver.${way}_publishes PROPERTIES
      ENVIRONMENT HIPSHOT_PUBLISH=${way} TIMEOUT 300)
  endforeach()
endif()
