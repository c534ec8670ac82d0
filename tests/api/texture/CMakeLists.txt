add_api_test(texture_tests texture_test.hip)

# It knows the layout of the emulated GPUs' descriptors.
if(HIPSHOT_EMULATOR AND HIPSHOT_STOCK_LIBRARY)
  add_executable(describe_textures describe_textures.cpp)
  target_link_libraries(describe_textures PRIVATE hip_headers ${HIPSHOT_STOCK_LIBRARY})
  target_link_options(describe_textures PRIVATE LINKER:-rpath-link,${HIPSHOT_ROCM_LIBRARY_DIR})
  foreach(gpu gfx90a gfx1100)
    add_test(NAME described_as_by_stock.textures_${gpu}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../runtime/same_as_stock.sh $<TARGET_FILE:hipshot>
                     --emulate=${gpu} -- $<TARGET_FILE:describe_textures>)
    set_tests_properties(described_as_by_stock.textures_${gpu} PROPERTIES TIMEOUT 300)
  endforeach()
endif()
