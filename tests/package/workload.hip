// Stands in for a framework's library: it replays a graph, and tells what it ran on.

#include <gnu/libc-version.h>
#include <link.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tools/hip_calls.hpp"

namespace {

__attribute__((global)) void addSeven(int* sum) { *sum += 7; }

int replayThreeTimes() {
  int* sum = nullptr;
  HIP_CALL(hipHostMalloc, &sum, sizeof *sum, hipHostMallocDefault);
  *sum = 0;
  hipStream_t stream = nullptr;
  HIP_CALL(hipStreamCreate, &stream);
  HIP_CALL(hipStreamBeginCapture, stream, hipStreamCaptureModeGlobal);
  for (int kernel = 0; kernel < 2; ++kernel) addSeven<<<1, 1, 0, stream>>>(sum);
  hipGraph_t graph = nullptr;
  HIP_CALL(hipStreamEndCapture, stream, &graph);
  hipGraphExec_t exec = nullptr;
  HIP_CALL(hipGraphInstantiate, &exec, graph, nullptr, nullptr, 0);
  for (int launch = 0; launch < 3; ++launch) HIP_CALL(hipGraphLaunch, exec, stream);
  HIP_CALL(hipStreamSynchronize, stream);
  return *sum;
}

int printIfRocm(dl_phdr_info* library, size_t /*size*/, void* /*unused*/) {
  for (const char* name : {"/libamdhip64", "/libhsa-runtime64"}) {
    if (std::strstr(library->dlpi_name, name) == nullptr) continue;
    char path[PATH_MAX];
    std::printf(" %s", realpath(library->dlpi_name, path));
  }
  return 0;
}

}  // namespace

extern "C" void compute() {
  std::printf("sum %d on glibc %s with", replayThreeTimes(), gnu_get_libc_version());
  dl_iterate_phdr(printIfRocm, nullptr);
  std::printf(".\n");
  std::fflush(stdout);
}
