add_library(amdhip64 SHARED call.cpp compiler.cpp exports.cpp)
target_link_libraries(amdhip64 PRIVATE hipshot_core)
target_include_directories(amdhip64 INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(amdhip64 PRIVATE HIPSHOT_VERSION="${PROJECT_VERSION}")

# The version script alone decides what is exported, so entry points need no attribute.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS exports.def)
file(STRINGS exports.def exports REGEX "^EXPORT(_${HIPSHOT_ABI})?\\(")
foreach(export IN LISTS exports)
  string(REGEX MATCH "\"(.+)\", ([^,]+)," _ "${export}")
  list(APPEND versions ${CMAKE_MATCH_1})
  string(APPEND symbols_${CMAKE_MATCH_1} "  ${CMAKE_MATCH_2};\n")
endforeach()
list(REMOVE_DUPLICATES versions)
set(ending "local: *;\n}")
foreach(version IN LISTS versions)
  string(APPEND script "${version} {\nglobal:\n${symbols_${version}}${ending};\n")
  set(ending "} ${version}")
endforeach()
set(version_script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${version_script} CONTENT "${script}")

set_target_properties(amdhip64 PROPERTIES
  SOVERSION ${HIPSHOT_ABI} VISIBILITY_INLINES_HIDDEN ON LINK_DEPENDS ${version_script})
# Calls between entry points stay inside the library, even beside another runtime. Its threads run
# until the process ends, so it is never unloaded.
target_compile_options(amdhip64 PRIVATE -fno-semantic-interposition)
target_link_options(amdhip64
  PRIVATE LINKER:--version-script=${version_script},-Bsymbolic-functions,-z,defs,-z,nodelete
  INTERFACE LINKER:-rpath-link,${HIPSHOT_ROCM_LIBRARY_DIR})

foreach(family runtime memory code graph texture)
  add_subdirectory(${family})
endforeach()
if(HIPSHOT_ABI EQUAL 7)
  add_subdirectory(v7)
endif()
