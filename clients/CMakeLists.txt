# `./dev clients` runs programs that Debian has built. Only their input is made here.
find_package(CLI11 REQUIRED)
add_executable(tiny-llama tiny_llama.cpp)
target_link_libraries(tiny-llama PRIVATE CLI11::CLI11 fmt::fmt)
