// Repeat launches of an exec.

#include <future>
#include <latch>
#include <semaphore>

#include "bench.hpp"

namespace hipshot::perf {
namespace {

// The library reads the setting at its first instantiation.
void publishOnDevice() { setenv("HIPSHOT_PUBLISH", "device", 1); }

// A runtime without conditional nodes runs the graph as it is.
Graph insideIf(Graph graph) {
  if (!hipshotHasConditionalNodes()) return graph;
  hipGraph_t created = nullptr;
  HIP_CALL(hipGraphCreate, &created, 0);
  Graph outer(created);
  hipGraph_t body = tools::addConditionalNode(created, hipGraphCondTypeIf).phGraph_out[0];
  hipGraphNode_t node = nullptr;
  HIP_CALL(hipGraphAddChildGraphNode, &node, body, nullptr, 0, graph.get());
  return outer;
}

double repeatLaunch(Bench& bench, const Exec& exec, const Stream& stream) {
  launch(exec, stream);
  finish(stream);
  return bursts(bench, bench.nodes, stream, [&] { launch(exec, stream); });
}

// Stock leaves a barrier out if its signal has completed already. An emulator that skips shader
// code is that far ahead and a GPU is not, so the stream is held while the host submits. The hold
// ends by itself in case the runtime waits for the GPU.
void launchBehindHostCall(Bench& bench, const Exec& exec, int launches) {
  std::binary_semaphore submitted(0);
  hipHostFn_t hold = [](void* semaphore) {
    constexpr std::chrono::milliseconds kLongestHold{200};
    std::ignore = static_cast<std::binary_semaphore*>(semaphore)->try_acquire_for(kLongestHold);
  };
  HIP_CALL(hipLaunchHostFunc, bench.stream.get(), hold, &submitted);
  for (int count = 0; count < launches; ++count) launch(exec, bench.stream);
  submitted.release();
  finishAll();
}

Reading countedLaunch(Bench& bench) {
  using Counters = HipshotEmulatorCounters;
  const Exec exec = instantiate(bench.workload.build());
  const std::optional<Counters> start = emulatorCounters();
  const double time = repeatLaunch(bench, exec, bench.stream);
  if (!start) return {time};

  // Two launches less one leave one relaunch, without the packets of the hold and the wait.
  const Counters before = emulatorCounters().value_or(*start);
  launchBehindHostCall(bench, exec, 1);
  const Counters between = emulatorCounters().value_or(*start);
  launchBehindHostCall(bench, exec, 2);
  const Counters after = emulatorCounters().value_or(*start);
  const auto perLaunch = [&](auto... counters) {
    return static_cast<double>(((after.*counters - between.*counters) + ...)) -
           static_cast<double>(((between.*counters - before.*counters) + ...));
  };
  return {.value = time,
          .packets = perLaunch(&Counters::barriers, &Counters::baseDispatches,
                               &Counters::format3Dispatches, &Counters::format4Dispatches,
                               &Counters::pm4Buffers),
          .barriers = perLaunch(&Counters::barriers),
          // The stream's own queue has been in use since the warm-up.
          .queues = static_cast<double>(1 + after.dispatchQueues - start->dispatchQueues)};
}

// Each thread has its own exec and stream. The slower one counts.
double launchFromTwoThreads(Bench& bench) {
  const Graph graph = bench.workload.build();
  const std::array execs = {instantiate(graph), instantiate(graph)};
  const Stream second = makeStream();
  std::latch ready(2);
  const auto run = [&](const Exec& exec, const Stream& stream) {
    ready.arrive_and_wait();
    return repeatLaunch(bench, exec, stream);
  };
  auto other = std::async(std::launch::async, [&] { return run(execs[1], second); });
  const double own = run(execs[0], bench.stream);
  return std::max(own, other.get());
}

double launchInTurn(Bench& bench) {
  const std::vector<Exec> execs = launchedExecs(bench, bench.workload.build(), kExecsInTurn);
  size_t turn = 0;
  return bursts(bench, bench.nodes, bench.stream,
                [&] { launch(execs[turn++ % kExecsInTurn], bench.stream); });
}

}  // namespace

Reading measureLaunch(Bench& bench, Row row) {
  if (row == Row::Launch) return countedLaunch(bench);
  if (row == Row::LaunchTwoThreads) return {launchFromTwoThreads(bench)};
  if (row == Row::LaunchInTurn) return {launchInTurn(bench)};
  if (row == Row::LaunchOnDevice || row == Row::LaunchIfOnDevice) publishOnDevice();
  Graph graph = row == Row::LaunchCaptured ? checkedCapture(bench) : bench.workload.build();
  if (row == Row::LaunchIf || row == Row::LaunchIfOnDevice) graph = insideIf(std::move(graph));
  return {repeatLaunch(bench, instantiate(graph), bench.stream)};
}

}  // namespace hipshot::perf
