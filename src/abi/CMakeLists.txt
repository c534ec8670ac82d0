add_library(amdhip64 SHARED call.cpp compiler.cpp exports.cpp)
target_link_libraries(amdhip64 PRIVATE hipshot_core)
target_include_directories(amdhip64 INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(amdhip64 PRIVATE HIPSHOT_VERSION="${PROJECT_VERSION}")

include(${PROJECT_SOURCE_DIR}/cmake/Exports.cmake)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(amdhip64 PRIVATE ${generated})
hipshot_exports(exports ABI ${HIPSHOT_ABI} FORMAT "EXPORT(@index@, @symbol@, @returns@, @slot@)\n")
file(CONFIGURE OUTPUT ${generated}/exports.inc CONTENT "${exports}")

# The sources define and call each entry point under HIP's name, but the linker knows that body by
# another. The exported symbol is a jump to it, in observation/routes.cpp. GCC renames only what a
# header has declared, so any other entry point is defined as HIPSHOT_BODY(name).
hipshot_exports(bodies ABI ${HIPSHOT_ABI} FORMAT "#pragma redefine_extname @symbol@ hipshot_@symbol@\n")
file(CONFIGURE OUTPUT ${generated}/bodies.h CONTENT [[
#define HIPSHOT_BODY_PREFIX "hipshot_"
#define HIPSHOT_BODY(symbol) hipshot_##symbol
${bodies}]])
target_compile_options(amdhip64 PRIVATE -include ${generated}/bodies.h)

# These two name every entry point in the assembler's terms, and so must not meet its definition.
set_source_files_properties(exports.cpp observation/routes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The version script alone decides what is exported, so entry points need no attribute.
hipshot_exports(nodes ABI ${HIPSHOT_ABI} FORMAT "@node@ ")
separate_arguments(nodes)
list(REMOVE_DUPLICATES nodes)
list(REMOVE_ITEM nodes "")
set(ending "local: *;\n}")
foreach(node IN LISTS nodes)
  hipshot_exports(symbols ABI ${HIPSHOT_ABI} NODES ${node} FORMAT "  @symbol@;\n")
  string(APPEND script "${node} {\nglobal:\n${symbols}${ending};\n")
  set(ending "} ${node}")
endforeach()
set(version_script ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${version_script} CONTENT "${script}")

set_target_properties(amdhip64 PROPERTIES
  SOVERSION ${HIPSHOT_ABI} VISIBILITY_INLINES_HIDDEN ON LINK_DEPENDS ${version_script}
  UNITY_BUILD ${HIPSHOT_UNITY})
# Calls between entry points stay inside the library, even beside another runtime. Its threads run
# until the process ends, so it is never unloaded.
target_compile_options(amdhip64 PRIVATE -fno-semantic-interposition)
# Calls are named by their source locations, which must not hold the folder of the build.
target_compile_options(amdhip64 PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_link_options(amdhip64
  PRIVATE LINKER:--version-script=${version_script},-Bsymbolic-functions,-z,defs,-z,nodelete
  INTERFACE LINKER:-rpath-link,${HIPSHOT_ROCM_LIBRARY_DIR})

foreach(family runtime memory code graph texture observation)
  add_subdirectory(${family})
endforeach()
if(HIPSHOT_ABI EQUAL 7)
  add_subdirectory(v7)
endif()
