// A program that comes by its HIP runtime as Python wheels do. It prints, for each library that it
// is given, the file that serves the symbol in that library's handle, and then all that is mapped.
//
//   loader_fixture SYMBOL [LIBRARY...]

#include <dlfcn.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>

int main(int argc, char** argv) {
  for (const char* library : std::span(argv + 2, argv + argc)) {
    void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    Dl_info place{};
    if (handle == nullptr || dladdr(dlsym(handle, argv[1]), &place) == 0) {
      std::cout << "not opened\n";
    } else {
      std::cout << "served by " << std::filesystem::canonical(place.dli_fname).string() << '\n';
    }
  }
  std::cout << std::ifstream("/proc/self/maps").rdbuf();
}
