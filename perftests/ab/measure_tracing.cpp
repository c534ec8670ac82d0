// Work whose calls and timestamps an observer takes.

#include <atomic>
#include <thread>

#include "bench.hpp"

// The header needs HIP's types to come first.
#include <hip/amd_detail/hip_prof_str.h>

extern "C" void hipRegisterTracerCallback(int (*callback)(uint32_t, uint32_t, void*));

namespace hipshot::perf {
namespace {

// It wants everything, and does nothing with it.
int idleTracer(uint32_t domain, uint32_t /*operation*/, void* data) {
  constexpr uint32_t kCalls = 3;
  struct Call {
    hip_api_data_t data;
    uint64_t unused[2];
    void (*enter)(hip_api_id_t, Call*);
    void (*exit)(hip_api_id_t, Call*);
  };
  if (domain == kCalls) {
    auto& call = *static_cast<Call*>(data);
    call.data.correlation_id = 1;
    call.enter = call.exit = [](hip_api_id_t, Call*) {};
  }
  return 0;
}

// No call of this thread finds the work finished, so its records are not delivered here.
void letFinish(const Stream& stream) {
  std::atomic<bool> hasFinished = false;
  const hipHostFn_t tell = [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; };
  HIP_CALL(hipLaunchHostFunc, stream.get(), tell, &hasFinished);
  while (!hasFinished) std::this_thread::yield();
  // The stream's last packet follows the host function, and an emulated GPU has dozed off by then.
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

// hipshot delivers records in the call that waits for their work. So that call is timed too, but
// only once the GPU has finished.
double tracedWork(Bench& bench, const RowInfo& row) {
  if (row.row == Row::LaunchRoctracer || row.row == Row::KernelRoctracer) {
    hipRegisterTracerCallback(idleTracer);
  }
  const bool isEager = row.has(RowInfo::kNoShape);
  const Exec exec = instantiate(bench.workload.build());
  const size_t kernel = firstOf(bench, Node::Kind::Kernel);
  const size_t length = std::max<size_t>(1, 1024 / (isEager ? 1 : bench.nodes));
  const double time = medianWithin(bench.budget, [&] {
    const double calls = timeOf([&] {
      for (size_t count = 0; count < length; ++count) {
        isEager ? bench.workload.enqueue(bench.stream, kernel) : launch(exec, bench.stream);
      }
    });
    letFinish(bench.stream);
    return calls + timeOf([&] { finish(bench.stream); });
  });
  return time / static_cast<double>(length);
}

}  // namespace hipshot::perf
