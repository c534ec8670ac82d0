add_test(NAME exports
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh $<TARGET_FILE:amdhip64> ${HIPSHOT_ABI}
                 ${PROJECT_SOURCE_DIR}/src/abi/exports.def ${HIPSHOT_STOCK_LIBRARY})

set(unsupported ${CMAKE_CURRENT_SOURCE_DIR}/unsupported.sh)
set(library_and_page $<TARGET_FILE:amdhip64> ${PROJECT_SOURCE_DIR}/docs/api.md)
if(HIPSHOT_ABI EQUAL 6)
  add_test(NAME api_page COMMAND ${unsupported} check ${library_and_page})
  add_custom_target(api-page COMMAND ${unsupported} update ${library_and_page} VERBATIM)
endif()
