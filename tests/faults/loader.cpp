// A program that knows nothing of HIP. It opens and closes the plugin, and with it the runtime.

#include <dlfcn.h>

#include <cstdio>
#include <thread>

namespace {

void useOnce(const char* path) {
  constexpr int kMoreThanARing = 20'000;
  void* plugin = dlopen(path, RTLD_NOW);
  if (plugin == nullptr) return static_cast<void>(std::puts(dlerror()));
  const int* counter =
      reinterpret_cast<int* (*)(int)>(dlsym(plugin, "startCounting"))(kMoreThanARing);
  dlclose(plugin);
  std::printf("%d kernels ran\n", counter != nullptr ? *counter : -1);
}

}  // namespace

int main(int argumentCount, char** arguments) {
  if (argumentCount != 2) return 2;
  std::thread(useOnce, arguments[1]).join();
  useOnce(arguments[1]);
}
