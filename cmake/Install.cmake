# How other projects get hipshot: the target hipshot::hipshot, the installed files and the packages.
#
# The library has stock's name, so it is installed where no loader or linker looks by default. That
# private folder has the layout of the build folder, where the command finds everything.

set(private_dir lib/hipshot)

# Stock may be in another folder of a program's run path, or in LD_LIBRARY_PATH. These options come
# before CMake's own run path, and DT_RPATH comes before that variable. They are plain flags because
# CMake cannot order two libraries of one name, and would warn.
add_library(hipshot_interface INTERFACE)
add_library(hipshot::hipshot ALIAS hipshot_interface)
add_dependencies(hipshot_interface amdhip64)
set_target_properties(hipshot_interface PROPERTIES EXPORT_NAME hipshot)
set(folder $<BUILD_INTERFACE:$<TARGET_FILE_DIR:amdhip64>>$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${private_dir}/lib>)
target_include_directories(hipshot_interface INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_options(hipshot_interface INTERFACE -L${folder} LINKER:--disable-new-dtags,-rpath,${folder}
                    LINKER:-rpath-link,${HIPSHOT_ROCM_LIBRARY_DIR})
target_link_libraries(hipshot_interface INTERFACE -lamdhip64 hip_headers)

install(TARGETS amdhip64 LIBRARY DESTINATION ${private_dir}/lib)
install(TARGETS hipshot_interface hip_headers EXPORT hipshot)
install(DIRECTORY include/hipshot DESTINATION include)
install(EXPORT hipshot NAMESPACE hipshot:: FILE hipshot-config.cmake DESTINATION lib/cmake/hipshot)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(hipshot-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/hipshot-config-version.cmake DESTINATION lib/cmake/hipshot)
configure_file(cmake/hipshot.pc.in hipshot.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hipshot.pc DESTINATION lib/pkgconfig)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/doc/hipshot)
install(DIRECTORY docs DESTINATION share/doc/hipshot)

if(HIPSHOT_TOOLS)
  set_target_properties(hipshot-probe PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  install(TARGETS hipshot hipshot-probe hipshot-auditor hipshot-call-timer hipshot-feature-watch
          RUNTIME DESTINATION ${private_dir}/bin LIBRARY DESTINATION ${private_dir}/lib)
  file(CREATE_LINK ../${private_dir}/bin/hipshot ${PROJECT_BINARY_DIR}/command-link SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/command-link DESTINATION bin RENAME hipshot)
endif()
if(HIPSHOT_EMULATOR)
  install(TARGETS hipshot_emulator hipshot_emulator_gpu LIBRARY DESTINATION ${private_dir}/lib)
endif()

if(PROJECT_IS_TOP_LEVEL AND HIPSHOT_TOOLS)
  add_subdirectory(packaging EXCLUDE_FROM_ALL)
endif()
