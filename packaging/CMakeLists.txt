# The files of the packages, in portable/ of the build folder. They are linked from the objects of the
# ordinary build, but name no folder of this machine, and need only glibc, libgcc_s and ROCr. dev.sh
# builds them with the SDK, whose glibc is 2.28.

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable/bin)
set(CMAKE_SKIP_BUILD_RPATH ON)

add_library(static_fmt STATIC static_fmt.cpp)
target_link_libraries(static_fmt PRIVATE fmt::fmt)

# Usage: relink(ORIGINAL [ARCHIVE...]), which makes the target ORIGINAL-portable
# The archives go by their files, since their targets would bring the shared libraries back.
function(relink original)
  set(target ${original}-portable)
  get_target_property(type ${original} TYPE)
  if(type STREQUAL EXECUTABLE)
    add_executable(${target} $<TARGET_OBJECTS:${original}>)
  else()
    string(REPLACE _LIBRARY "" type ${type})
    add_library(${target} ${type} $<TARGET_OBJECTS:${original}>)
  endif()
  get_target_property(options ${original} LINK_OPTIONS)
  list(FILTER options EXCLUDE REGEX "-rpath,")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${original} LINKER_LANGUAGE CXX
                        LINK_OPTIONS "${options}")
  # libgcc_s stays shared: a process must have one unwinder.
  target_link_options(${target} PRIVATE -static-libstdc++ -L${HIPSHOT_ROCM_LIBRARY_DIR}
    LINKER:--exclude-libs,ALL,--gc-sections,--strip-all,-rpath-link,${HIPSHOT_ROCM_LIBRARY_DIR})
  foreach(archive IN LISTS ARGN)
    target_link_libraries(${target} PRIVATE $<TARGET_FILE:${archive}>)
    add_dependencies(${target} ${archive})
  endforeach()
endfunction()

set(below_core -l:libelf.a -l:libz.a -l:libzstd.a -lhsa-runtime64)

relink(amdhip64 hipshot_core hipshot_common static_fmt)
target_link_libraries(amdhip64-portable PRIVATE ${below_core})
set_target_properties(amdhip64-portable PROPERTIES SOVERSION ${HIPSHOT_ABI})

relink(hipshot-probe amdhip64-portable hipshot_core hipshot_common static_fmt)
target_link_libraries(hipshot-probe-portable PRIVATE ${below_core})
# Without the script, it would lend ROCr its own copies of the C++ library's templates.
file(CONFIGURE OUTPUT no_exports.map CONTENT "{ local: *; };\n")
target_link_options(hipshot-probe-portable PRIVATE [[LINKER:-rpath,$ORIGIN/../lib]]
                    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/no_exports.map)

# Its own build_paths.cpp comes before the launcher's.
if(HIPSHOT_EMULATOR)
  set(emulator_options emulator_options)
endif()
relink(hipshot hipshot_launcher hipshot_common ${emulator_options} static_fmt)
target_sources(hipshot-portable PRIVATE ../tools/launcher/build_paths.cpp)
target_compile_definitions(hipshot-portable PRIVATE HIPSHOT_STOCK_LIBRARY="" HIPSHOT_CXX_LIBRARY="")

foreach(injected auditor call-timer feature-watch)
  relink(hipshot-${injected})
  add_dependencies(hipshot-portable hipshot-${injected}-portable)
endforeach()
target_link_libraries(hipshot-auditor-portable PRIVATE -lc)
