# The emulated GPU. Users of these targets include its headers as "emulator/NAME".

add_library(emulator_options STATIC options.cpp)
target_include_directories(emulator_options PUBLIC ${PROJECT_SOURCE_DIR} .)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/shader/CMakeLists.txt)
  add_subdirectory(shader)
endif()
