// A program that is not linked to HIP, and comes by its functions as ctypes and Triton do. It forks
// that many workers. Worker N calls hipGetDeviceCount N times through dlsym, and hipGetDevice 100
// times through hipGetProcAddress.
//
//   lookup_fixture WORKERS

#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) \
  ((condition) ? void() : (std::fputs(#condition "\n", stderr), std::_Exit(1)))
#define LOOK_UP(function) reinterpret_cast<decltype(&function)>(dlsym(runtime, #function))

namespace {

void work(int worker) {
  void* runtime = dlopen(RUNTIME_NAME, RTLD_NOW | RTLD_LOCAL);
  EXPECT(runtime != nullptr);
  EXPECT(LOOK_UP(hipInit) != nullptr && dlerror() == nullptr);
  EXPECT(LOOK_UP(hipInit)(0) == hipSuccess);
  EXPECT(dlsym(runtime, "hipNoSuchFunction") == nullptr && dlerror() != nullptr);
  // The first dlsym after this program is the one that it calls. From any library it is a later
  // one.
  EXPECT(dlsym(RTLD_NEXT, "dlsym") == dlsym(RTLD_DEFAULT, "dlsym"));

  for (int call = 0; call < worker; ++call) {
    int count = 0;
    EXPECT(LOOK_UP(hipGetDeviceCount)(&count) == hipSuccess && count == 1);
  }
  void* found = nullptr;
  EXPECT(LOOK_UP(hipGetProcAddress)("hipGetDevice", &found, 600, 0, nullptr) == hipSuccess);
  EXPECT(found == dlsym(runtime, "hipGetDevice"));
  for (int call = 0; call < 100; ++call) {
    int device = -1;
    EXPECT(reinterpret_cast<decltype(&hipGetDevice)>(found)(&device) == hipSuccess && device == 0);
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  for (int worker = 1; worker <= std::atoi(argv[1]); ++worker) {
    if (fork() == 0) {
      work(worker);
      return 0;
    }
    int status = 0;
    EXPECT(wait(&status) > 0 && status == 0);
  }
}
