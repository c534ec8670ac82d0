add_subdirectory(tools)
find_package(Catch2 3.3 REQUIRED)

add_subdirectory(abi)
add_subdirectory(api)
if(HIPSHOT_EMULATOR)
  add_subdirectory(shader)
endif()
add_subdirectory(unit)
