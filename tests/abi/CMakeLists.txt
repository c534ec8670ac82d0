add_test(NAME exports
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh $<TARGET_FILE:amdhip64>
                 ${PROJECT_SOURCE_DIR}/src/abi/exports.def ${HIPSHOT_STOCK_LIBRARY})
