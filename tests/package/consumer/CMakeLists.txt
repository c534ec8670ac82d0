# Another project, which takes hipshot from a git URL or else from where it is installed.

cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX HIP)

if(HIPSHOT_URL)
  foreach(needless Catch2 CLI11 LLVM nlohmann_json)
    set(CMAKE_DISABLE_FIND_PACKAGE_${needless} ON)
  endforeach()
  include(FetchContent)
  FetchContent_Declare(hipshot GIT_REPOSITORY ${HIPSHOT_URL} GIT_TAG main SOURCE_DIR ${CHECKOUT})
  FetchContent_MakeAvailable(hipshot)
else()
  find_package(hipshot 0.1 REQUIRED)
endif()

add_executable(demo ${DEMO_SOURCE})
target_compile_features(demo PRIVATE hip_std_20)
target_link_libraries(demo PRIVATE hipshot::hipshot)

add_executable(version version.cpp)
target_link_libraries(version PRIVATE hipshot::hipshot)
