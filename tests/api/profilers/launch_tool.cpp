// A tool that knows which launch of a graph its thread is within, as rocprofiler-sdk does.

#include <atomic>
#include <cstring>
#include <utility>

#include "api_tables.hpp"

namespace {

t_hipGraphLaunch launchGraph = nullptr;
std::atomic<unsigned> launches = 0;
thread_local unsigned currentLaunch = 0;

hipError_t numberLaunch(hipGraphExec_t exec, hipStream_t stream) {
  currentLaunch = ++launches;
  const hipError_t result = launchGraph(exec, stream);
  currentLaunch = 0;
  return result;
}

}  // namespace

extern "C" unsigned launchesSeen() { return launches; }
// 0 outside any.
extern "C" unsigned launchOfThisThread() { return currentLaunch; }

void* rocprofiler_configure(uint32_t, const char*, uint32_t, void*) { return nullptr; }

int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t, void** tables, uint64_t) {
  if (std::strcmp(name, "hip") == 0) {
    auto& table = *static_cast<HipDispatchTable*>(tables[0]);
    launchGraph = std::exchange(table.hipGraphLaunch_fn, numberLaunch);
  }
  return 0;
}
