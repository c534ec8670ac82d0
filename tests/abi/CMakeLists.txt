add_test(NAME exports
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh $<TARGET_FILE:amdhip64> ${HIPSHOT_ABI}
                 ${PROJECT_SOURCE_DIR}/src/abi/exports.def ${HIPSHOT_STOCK_LIBRARY})

add_test(NAME stubs_are_documented
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/stubs_are_documented.sh $<TARGET_FILE:amdhip64>
                 ${PROJECT_SOURCE_DIR}/docs/api.md)

set(calls_page ${CMAKE_CURRENT_SOURCE_DIR}/calls_page.sh)
add_test(NAME calls_page COMMAND ${calls_page} check ${PROJECT_SOURCE_DIR})
add_custom_target(calls-page COMMAND ${calls_page} update ${PROJECT_SOURCE_DIR} VERBATIM)
