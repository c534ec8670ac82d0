add_executable(graph-load crowd.cpp endurance.cpp large_graphs.cpp main.cpp)
target_link_libraries(graph-load PRIVATE mix_kernels ${CMAKE_DL_LIBS})

add_test(NAME load COMMAND hipshot run ${HIPSHOT_TEST_GPU} -- $<TARGET_FILE:graph-load> --shrink 100)
set_tests_properties(load PROPERTIES TIMEOUT 300)
