# What the runtime asks of the GPU. The cases count packets, so they need the emulator.

if(NOT HIPSHOT_EMULATOR)
  return()
endif()

# It has its own build of the support, for one more GPU.
add_executable(demand_tests ../support.hip copies_test.hip launches_test.hip
               schedules_test.hip)
set_property(TARGET demand_tests PROPERTY HIP_ARCHITECTURES gfx90a gfx942)
set_property(TARGET demand_tests PROPERTY ENABLE_EXPORTS ON)
# In later versions, the GPU does not tell a kernel which queue runs it.
target_compile_options(demand_tests PRIVATE $<$<COMPILE_LANGUAGE:HIP>:-mcode-object-version=4>)
target_include_directories(demand_tests PRIVATE .. ${PROJECT_SOURCE_DIR})
target_link_libraries(demand_tests PRIVATE
  Catch2::Catch2WithMain hsa-runtime64::hsa-runtime64 ${CMAKE_DL_LIBS})

# Usage: add_demand_test(NAME "OPTIONS OF hipshot run" ENVIRONMENT [CASES])
function(add_demand_test name options environment)
  add_test(NAME demand_tests.${name}
           COMMAND hipshot run ${options} -- $<TARGET_FILE:demand_tests> --rng-seed 1 ${ARGN})
  set_tests_properties(demand_tests.${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
endfunction()

# An even seed leaves the rings their usual room, on which the counts depend.
set(gfx942 --emulate=gfx942,gpus=2,strict,seed=2)
set(gfx90a --emulate=gfx90a,strict,seed=2)
add_demand_test(gfx942 ${gfx942} "")
add_demand_test(stock "--stock;--emulate=gfx942,gpus=2" "" [stock])
add_demand_test(no_learning ${gfx942} HIPSHOT_LEARN=off [unlearnt])
add_demand_test(no_engines ${gfx942} HSA_ENABLE_SDMA=0 [engines])
add_demand_test(late_pinning ${gfx942} GPU_PINNED_MIN_XFER_SIZE=4 [pinning])
add_demand_test(apu ${gfx942},apu "" [pinning])
add_demand_test(arguments_gfx90a ${gfx90a} "" [arguments])
add_demand_test(arguments_on_device ${gfx90a} HIP_FORCE_DEV_KERNARG=1 [arguments])
add_demand_test(arguments_on_host ${gfx942} HIP_FORCE_DEV_KERNARG=0 [arguments])
