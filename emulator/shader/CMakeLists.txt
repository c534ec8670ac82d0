enable_language(C)  # LLVM's package probes for its dependencies in C
find_package(LLVM 19.1 REQUIRED CONFIG)

add_library(emulator_shader STATIC
  address_space.cpp
  code.cpp
  disassembler.cpp
  dispatch.cpp
  float_operations.cpp
  image.cpp
  integer_operations.cpp
  lane_moves.cpp
  matrix.cpp
  memory_access.cpp
  memory_decode.cpp
  memory_targets.cpp
  scalar.cpp
  small_floats.cpp
  vector_decode.cpp
  vector_execute.cpp
  wave_matrix.cpp)
target_include_directories(emulator_shader SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(emulator_shader PRIVATE LLVM fmt::fmt)
set_target_properties(emulator_shader PROPERTIES CXX_VISIBILITY_PRESET hidden)
# Each instruction rounds as written. Every lane loop asks to be vectorised; some cannot be.
target_compile_options(emulator_shader PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -Wno-pass-failed)
