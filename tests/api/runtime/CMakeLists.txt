# On a busy machine, stock 7.2 now and then never runs a host function, or crashes among threads.
add_api_test(runtime_tests BROKEN_IN_STOCK_7 devices_test.hip events_test.hip queues_test.hip streams_test.hip)
set_target_properties(runtime_tests PROPERTIES ENABLE_EXPORTS ON)  # It defines calls of ROCr's.
add_api_test(runtime_6_4_tests NEW_IN_6_4 record_flags_test.hip)
if(HIPSHOT_ABI EQUAL 6)  # The SDK has no libhiprtc for ROCm 7.
  target_sources(runtime_6_4_tests PRIVATE linking_test.hip)
endif()

set(without_a_gpu -- $<TARGET_FILE:runtime_tests> "without a GPU")
add_test(NAME no_gpu.hidden COMMAND hipshot run ${HIPSHOT_TEST_GPU} ${without_a_gpu})
add_test(NAME no_gpu.hidden_from_rocr COMMAND hipshot run ${without_a_gpu})
set_tests_properties(no_gpu.hidden PROPERTIES ENVIRONMENT HIP_VISIBLE_DEVICES=-1)
set_tests_properties(no_gpu.hidden_from_rocr PROPERTIES ENVIRONMENT ROCR_VISIBLE_DEVICES=-1)

foreach(setting HIP_LAUNCH_BLOCKING=1 AMD_SERIALIZE_KERNEL=3)
  add_test(NAME blocking_launches.${setting} COMMAND hipshot run ${HIPSHOT_TEST_GPU} --
           $<TARGET_FILE:runtime_tests> "with blocking launches")
  set_tests_properties(blocking_launches.${setting} PROPERTIES ENVIRONMENT ${setting} TIMEOUT 60)
endforeach()

add_executable(describe_gpus describe_gpus.cpp)
target_link_libraries(describe_gpus PRIVATE hip_headers ${HIPSHOT_STOCK_LIBRARY})
target_link_options(describe_gpus PRIVATE LINKER:-rpath-link,${HIPSHOT_ROCM_LIBRARY_DIR})

# Compares what the runtimes say about the GPUs that `hipshot run` is told of, under a setting.
function(add_description_test name gpus)
  add_test(NAME described_as_by_stock.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/same_as_stock.sh $<TARGET_FILE:hipshot> ${gpus} --
                   $<TARGET_FILE:describe_gpus>)
  set_tests_properties(described_as_by_stock.${name} PROPERTIES ENVIRONMENT "${ARGN}" TIMEOUT 300)
endfunction()

add_description_test(default "${HIPSHOT_TEST_GPU}")
if(HIPSHOT_EMULATOR)
  add_description_test(gfx942 --emulate=gfx942,gpus=2 HSA_XNACK=1)
  add_description_test(gfx1100 --emulate=gfx1100,gpus=2,skip-shaders HSA_XNACK=1)
  add_description_test(overridden_apu --emulate=gfx1103,apu,skip-shaders HSA_OVERRIDE_GFX_VERSION=11.0.0)
  add_description_test(reordered --emulate=gpus=3 HIP_VISIBLE_DEVICES=2,0,2 CUDA_VISIBLE_DEVICES=1)
  add_description_test(cut_short --emulate=gpus=3 CUDA_VISIBLE_DEVICES=1,7,0)
  add_description_test(quoted --emulate=gpus=3 [[HIP_VISIBLE_DEVICES="2,0"]])
  add_test(NAME visible_devices COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/visible_devices.sh
           $<TARGET_FILE:hipshot> $<TARGET_FILE:describe_gpus>)
endif()
