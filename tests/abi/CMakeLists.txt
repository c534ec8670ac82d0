hipshot_exports(symbols ABI ${HIPSHOT_ABI} FORMAT "@symbol@ @node@\n")
file(CONFIGURE OUTPUT symbols.txt CONTENT "${symbols}")
add_test(NAME exports
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh $<TARGET_FILE:amdhip64> ${HIPSHOT_ABI}
                 ${CMAKE_CURRENT_BINARY_DIR}/symbols.txt ${HIPSHOT_STOCK_LIBRARY})

add_test(NAME stubs_are_documented
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/stubs_are_documented.sh $<TARGET_FILE:amdhip64>
                 ${PROJECT_SOURCE_DIR}/docs/api.md)

hipshot_exports(releases NODES "hip_[^ ]+" FORMAT "@symbol@ @added@ @last@\n")
file(CONFIGURE OUTPUT releases.txt CONTENT "${releases}")
set(calls_page ${CMAKE_CURRENT_SOURCE_DIR}/calls_page.sh)
set(sources ${PROJECT_SOURCE_DIR}/docs ${CMAKE_CURRENT_BINARY_DIR}/releases.txt)
add_test(NAME calls_page COMMAND ${calls_page} check ${sources})
add_custom_target(calls-page COMMAND ${calls_page} update ${sources} VERBATIM)
