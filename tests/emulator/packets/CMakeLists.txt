foreach(gpu gfx90a gfx942 gfx1100)
  list(APPEND kernels ${CMAKE_CURRENT_BINARY_DIR}/${gpu}.hsaco)
  add_custom_command(OUTPUT ${gpu}.hsaco DEPENDS kernels.cl VERBATIM
    COMMAND ${HIPSHOT_DEVICE_COMPILER} --target=amdgcn-amd-amdhsa -mcpu=${gpu} -nogpulib -O2
            -cl-std=CL2.0 -x cl ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cl -o ${gpu}.hsaco)
endforeach()

add_executable(emulator_test emulator_test.cpp machine_test.cpp pm4_test.cpp small_floats_test.cpp
  strict_copy_test.cpp strict_test.cpp time_test.cpp ${kernels})
target_compile_definitions(emulator_test PRIVATE KERNELS_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/")
target_link_libraries(emulator_test PRIVATE
  emulator_options hsa-runtime64::hsa-runtime64 Catch2::Catch2WithMain fmt::fmt ${CMAKE_DL_LIBS})
add_dependencies(emulator_test hipshot_emulator)

# Runs the cases that have these tags on an emulator with these options.
function(add_emulator_test name tags options)
  add_test(NAME emulator.${name} COMMAND emulator_test ${tags})
  set_tests_properties(emulator.${name} PROPERTIES TIMEOUT 120 ENVIRONMENT
    "LD_PRELOAD=$<TARGET_FILE:hipshot_emulator>;HIPSHOT_EMULATE=${options}")
endfunction()

add_emulator_test(in-order [any],[wide] gpus=2)
set_property(TEST emulator.in-order APPEND PROPERTY ENVIRONMENT HSA_USE_SVM=0)
add_emulator_test(seeded [any],[seed] gpus=2,seed=1)
add_emulator_test(strict [strict] gpus=2,strict,seed=1)
add_emulator_test(index-last [index-last] index-last)
add_emulator_test(slow [slow] slow=2000)
add_emulator_test(slow-strict [slow] slow=2000,strict)
add_emulator_test(gfx90a [gfx90a] gfx90a)
add_emulator_test(gfx942 [gfx942],[xgmi],[scratch] gfx942,gpus=2,xgmi)
add_emulator_test(gfx942-strict [nontemporal] gfx942,strict)
add_emulator_test(pm4 [pm4] gfx1100)
add_emulator_test(pm4-strict [pm4],[pm4-strict] gfx1100,gpus=2,strict,seed=1)
add_emulator_test(apu [apu] apu)
add_emulator_test(skip-shaders [skip-shaders] skip-shaders,run=sto)

add_emulator_test(stats [gfx90a] gfx90a,stats)
set_tests_properties(emulator.stats PROPERTIES PASS_REGULAR_EXPRESSION
  "\nhipshot-emulator: base=[1-9][0-9]* format3=0 format4=0 barriers=0 agent_fences=4 ")
add_emulator_test(fault-message "a trap is a queue error" "")
set_tests_properties(emulator.fault-message PROPERTIES PASS_REGULAR_EXPRESSION
  "stopped at packet 0: kernel trap at offset 0x[0-9a-f]+: ")
