// A library that calls HIP as it is opened, as a Python extension may.

#include <hip/hip_runtime_api.h>

#include <cstdlib>

namespace {

[[gnu::constructor]] void countGpus() {
  int count = 0;
  if (hipInit(0) != hipSuccess || hipGetDeviceCount(&count) != hipSuccess) std::abort();
}

}  // namespace
