// A host that submits far more than a ring holds, without waiting.

#include "bench.hpp"

namespace hipshot::perf {
namespace {

// The runtime's own threads: all but the caller and the emulator's.
double cpuTimeOfHelpers() {
  Microseconds total{};
  for (const Thread& thread : threadsOfProcess()) {
    if (!thread.playsGpu && thread.id != getpid()) total += cpuTimeOf(thread.id);
  }
  return total.count();
}

// A runtime either makes the caller wait for room, or leaves the work to a thread. So both count:
// the caller's time in its calls, and the processor time of other threads until the GPU is idle.
double submitFarAhead(Bench& bench, size_t packets, const auto& step) {
  const size_t steps = std::max<size_t>(1, 5 * kPacketsThatFit / packets);
  const double time = medianWithin(bench.budget, [&] {
    const double helpersBefore = cpuTimeOfHelpers();
    const double calls = timeOf([&] {
      for (size_t count = 0; count < steps; ++count) step();
    });
    finishAll();
    return calls + cpuTimeOfHelpers() - helpersBefore;
  });
  return time / static_cast<double>(steps);
}

}  // namespace

double launchFarAhead(Bench& bench) {
  const Exec exec = instantiate(bench.workload.build());
  return submitFarAhead(bench, bench.nodes, [&] { launch(exec, bench.stream); });
}

double kernelsFarAhead(Bench& bench) {
  const size_t kernel = firstOf(bench, Node::Kind::Kernel);
  return submitFarAhead(bench, 1, [&] { bench.workload.enqueue(bench.stream, kernel); });
}

}  // namespace hipshot::perf
