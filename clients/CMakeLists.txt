# `./dev clients` runs what Debian has built. Only their inputs and callers are made here.
find_package(CLI11 REQUIRED)
add_executable(tiny-llama tiny_llama.cpp)
target_link_libraries(tiny-llama PRIVATE CLI11::CLI11 fmt::fmt)

add_rccl_program(rccl-scenarios
  rccl/collectives.cpp rccl/deadlocks.cpp rccl/exchange.hip rccl/lost_ranks.cpp rccl/main.cpp)
target_include_directories(rccl-scenarios PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(rccl-scenarios PRIVATE fmt::fmt)

add_library(captured_calls MODULE EXCLUDE_FROM_ALL captured_calls.cpp)
set_target_properties(captured_calls PROPERTIES CXX_VISIBILITY_PRESET default)
target_include_directories(captured_calls PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(captured_calls PRIVATE hip_headers ${CMAKE_DL_LIBS})
