// graph-measure: one side of the A/B benchmark, on whichever runtime the process has.
//
//   graph-measure SHAPE BUDGET_US LIMIT_S STARTED_NS ROW...
//
// A row that takes longer than LIMIT_S ends the process with SIGALRM. STARTED_NS is the steady
// clock just before the process was started.
//
// A sample is a short burst of calls on an idle stream. The wait for the stream, and whatever else
// a row does not name, falls between samples.

#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <latch>
#include <semaphore>
#include <span>

#include "affinity.hpp"
#include "calls.hpp"
#include "reading.hpp"
#include "rows.hpp"
#include "timing.hpp"
#include "workload.hpp"

// It renames a type of HIP's, so it comes after all that use that.
#include <hipshot/conditional.h>

namespace hipshot::perf {
namespace {

// Shared pages count in proportion, so memory that is mapped twice counts once. An emulated GPU's
// memory is among them. Mapped files are left out: our share of those changes with other processes.
double bytesInUse() {
  malloc_trim(0);
  std::ifstream rollup("/proc/self/smaps_rollup");
  double kibibytes = 0;
  for (std::string word; rollup >> word;) {
    double part = 0;
    if ((word == "Pss_Anon:" || word == "Pss_Shmem:") && rollup >> part) kibibytes += part;
  }
  if (kibibytes == 0) throw std::runtime_error("cannot read /proc/self/smaps_rollup");
  size_t free = 0;
  size_t total = 0;
  if (!emulatorCounters()) HIP_CALL(hipMemGetInfo, &free, &total);
  return 1024 * kibibytes + static_cast<double>(total - free);
}

void update(const Exec& exec, const Graph& graph) {
  hipGraphNode_t culprit = nullptr;
  hipGraphExecUpdateResult result{};
  HIP_CALL(hipGraphExecUpdate, exec.get(), graph.get(), &culprit, &result);
}

// The library reads the setting at its first instantiation.
void publishOnDevice() { setenv("HIPSHOT_PUBLISH", "device", 1); }

// A runtime without conditional nodes runs the graph as it is.
Graph insideIf(Graph graph) {
  if (!hipshotHasConditionalNodes()) return graph;
  hipGraph_t created = nullptr;
  HIP_CALL(hipGraphCreate, &created, 0);
  Graph outer(created);
  hipGraphNodeParams params = {hipGraphNodeTypeConditional};
  params.conditional = {.type = hipGraphCondTypeIf, .size = 1};
  HIP_CALL(hipGraphConditionalHandleCreate, &params.conditional.handle, created, 1,
           hipGraphCondAssignDefault);
  hipGraphNode_t node = nullptr;
  HIP_CALL(hipGraphAddNode, &node, created, nullptr, 0, &params);
  HIP_CALL(hipGraphAddChildGraphNode, &node, params.conditional.phGraph_out[0], nullptr, 0,
           graph.get());
  return outer;
}

class Bench {
 public:
  Bench(const Shape& shape, Microseconds budget)
      : workload_(shape), nodes_(shape.nodes.size()), budget_(budget) {
    workload_.warmUp(stream_);
    firstKernelDone_ = Clock::now();
    separateFromEmulator();
  }

  Reading measure(const RowInfo& info, Clock::time_point started) {
    const Row row = info.row;
    switch (row) {
      case Row::Launch: return countedLaunch();
      case Row::LaunchCaptured: return {repeatLaunch(instantiate(checkedCapture()), stream_)};
      case Row::LaunchTwoThreads: return {launchFromTwoThreads()};
      case Row::LaunchInTurn: return {launchInTurn()};
      case Row::LaunchOnDevice:
        publishOnDevice();
        return {repeatLaunch(instantiate(workload_.build()), stream_)};
      case Row::LaunchIfOnDevice: publishOnDevice(); [[fallthrough]];
      case Row::LaunchIf: return {repeatLaunch(instantiate(insideIf(workload_.build())), stream_)};
      case Row::FirstLaunch:
      case Row::Instantiate:
      case Row::Destroy: return {stageOfExecLife(row)};
      case Row::Build: return {makeGraphs([&] { return workload_.build(); })};
      case Row::Capture:
        checkedCapture();
        return {makeGraphs([&] { return workload_.capture(stream_); })};
      case Row::Update: return {updateAll()};
      case Row::SetAll:
        return {editAndLaunch([&](const Exec& exec, unsigned version) {
          for (size_t node = 0; node < nodes_; ++node) workload_.edit(exec, node, version);
        })};
      case Row::Recapture: return {recapture()};
      case Row::Edit:
        return {editAndLaunch([&, node = kernelNearMiddle()](const Exec& exec, unsigned version) {
          workload_.edit(exec, node, version);
        })};
      case Row::Toggle:
        return {editAndLaunch([&, node = kernelNearMiddle()](const Exec& exec, unsigned version) {
          HIP_CALL(hipGraphNodeSetEnabled, exec.get(), workload_.handle(node), 1 - version % 2);
        })};
      case Row::EditAlone: return {editAlone()};
      case Row::Memory: return {bytesPerNode()};
      case Row::EagerKernel: return {eager(Node::Kind::Kernel)};
      case Row::EagerCopy: return {eager(Node::Kind::Copy)};
      case Row::EagerFill: return {eager(Node::Kind::Fill)};
      case Row::EventWait: return {recordAndWait()};
      case Row::StartUp: return {Microseconds(firstKernelDone_ - started).count()};
      case Row::Calls: return {bursts(1, stream_, prepareCalls(info.name, stream_))};
    }
    throw std::logic_error("a row has no measurement");
  }

 private:
  // Microseconds for each `step`, which submits about that many packets.
  double bursts(size_t packets, const Stream& stream, const auto& step) const {
    const size_t length = burstLength(packets);
    const double time = medianWithin(budget_, [&] {
      const double burst = timeOf([&] {
        for (size_t count = 0; count < length; ++count) step();
        if (packets > kPacketsThatFit) finish(stream);
      });
      finish(stream);
      return burst;
    });
    finishAll();
    return time / static_cast<double>(length);
  }

  double repeatLaunch(const Exec& exec, const Stream& stream) const {
    launch(exec, stream);
    finish(stream);
    return bursts(nodes_, stream, [&] { launch(exec, stream); });
  }

  // Stock leaves a barrier out if its signal has completed already. An emulator that skips shader
  // code is that far ahead and a GPU is not, so the stream is held while the host submits. The hold
  // ends by itself in case the runtime waits for the GPU.
  void launchBehindHostCall(const Exec& exec, int launches) const {
    std::binary_semaphore submitted(0);
    hipHostFn_t hold = [](void* semaphore) {
      constexpr std::chrono::milliseconds kLongestHold{200};
      std::ignore = static_cast<std::binary_semaphore*>(semaphore)->try_acquire_for(kLongestHold);
    };
    HIP_CALL(hipLaunchHostFunc, stream_.get(), hold, &submitted);
    for (int count = 0; count < launches; ++count) launch(exec, stream_);
    submitted.release();
    finishAll();
  }

  Reading countedLaunch() {
    using Counters = HipshotEmulatorCounters;
    const Exec exec = instantiate(workload_.build());
    const std::optional<Counters> start = emulatorCounters();
    const double time = repeatLaunch(exec, stream_);
    if (!start) return {time};

    // Two launches less one leave one relaunch, without the packets of the hold and the wait.
    const Counters before = emulatorCounters().value_or(*start);
    launchBehindHostCall(exec, 1);
    const Counters between = emulatorCounters().value_or(*start);
    launchBehindHostCall(exec, 2);
    const Counters after = emulatorCounters().value_or(*start);
    const auto perLaunch = [&](auto... counters) {
      return static_cast<double>(((after.*counters - between.*counters) + ...)) -
             static_cast<double>(((between.*counters - before.*counters) + ...));
    };
    return {.value = time,
            .packets = perLaunch(&Counters::barriers, &Counters::baseDispatches,
                                 &Counters::format3Dispatches, &Counters::format4Dispatches),
            .barriers = perLaunch(&Counters::barriers),
            // The stream's own queue has been in use since the warm-up.
            .queues = static_cast<double>(1 + after.dispatchQueues - start->dispatchQueues)};
  }

  Graph checkedCapture() {
    Graph graph = workload_.capture(stream_);
    size_t count = 0;
    HIP_CALL(hipGraphGetNodes, graph.get(), nullptr, &count);
    if (count != workload_.shape().workNodes()) throw std::runtime_error("the capture lost nodes");
    return graph;
  }

  // Each thread has its own exec and stream. The slower one counts.
  double launchFromTwoThreads() {
    const Graph graph = workload_.build();
    const std::array execs = {instantiate(graph), instantiate(graph)};
    const Stream second = makeStream();
    std::latch ready(2);
    const auto run = [&](const Exec& exec, const Stream& stream) {
      ready.arrive_and_wait();
      return repeatLaunch(exec, stream);
    };
    auto other = std::async(std::launch::async, [&] { return run(execs[1], second); });
    const double own = run(execs[0], stream_);
    return std::max(own, other.get());
  }

  std::vector<Exec> launchedExecs(const Graph& graph, size_t count) const {
    std::vector<Exec> execs(count);
    for (Exec& exec : execs) {
      exec = instantiate(graph);
      launch(exec, stream_);
      finish(stream_);
    }
    finishAll();
    return execs;
  }

  double launchInTurn() {
    const std::vector<Exec> execs = launchedExecs(workload_.build(), kExecsInTurn);
    size_t turn = 0;
    return bursts(nodes_, stream_, [&] { launch(execs[turn++ % kExecsInTurn], stream_); });
  }

  // Takes execs through their whole life, so that each stage meets the state that it would in use.
  double stageOfExecLife(Row stage) {
    const Graph graph = workload_.build();
    std::vector<Exec> execs(std::min<size_t>(burstLength(nodes_), 8));
    const double time = medianWithin(budget_, [&] {
      const double instantiation = timeOf([&] {
        for (Exec& exec : execs) exec = instantiate(graph);
      });
      const double firstLaunch = timeOf([&] {
        // Stock cannot launch every graph that it can instantiate.
        if (stage == Row::Instantiate) return;
        for (const Exec& exec : execs) launch(exec, stream_);
        if (nodes_ > kPacketsThatFit) finish(stream_);
      });
      finishAll();
      const double destruction = timeOf([&] {
        for (Exec& exec : execs) HIP_CALL(hipGraphExecDestroy, exec.release());
      });
      if (stage == Row::Instantiate) return instantiation;
      return stage == Row::FirstLaunch ? firstLaunch : destruction;
    });
    return time / static_cast<double>(execs.size());
  }

  double makeGraphs(const auto& make) const {
    const size_t length = burstLength(nodes_);
    const double time = medianWithin(budget_, [&] {
      std::vector<Graph> graphs(length);
      return timeOf([&] { std::ranges::generate(graphs, make); });
    });
    return time / static_cast<double>(length);
  }

  double editAndLaunch(const auto& edit) {
    const Graph graph = workload_.build();
    const Exec exec = instantiate(graph);
    unsigned version = 0;
    return bursts(nodes_, stream_, [&] {
      edit(exec, ++version);
      launch(exec, stream_);
    });
  }

  double updateAll() {
    const std::array graphs = {workload_.build(0), workload_.build(1)};
    return editAndLaunch(
        [&](const Exec& exec, unsigned version) { update(exec, graphs.at(version % 2)); });
  }

  double recapture() {
    const Exec exec = instantiate(checkedCapture());
    unsigned version = 0;
    return bursts(nodes_, stream_, [&] {
      const Graph graph = workload_.capture(stream_, ++version);
      update(exec, graph);
      launch(exec, stream_);
    });
  }

  size_t firstOf(Node::Kind kind, size_t from = 0) const {
    size_t node = from;
    while (workload_.shape().nodes.at(node).kind != kind) ++node;
    return node;
  }

  size_t kernelNearMiddle() const { return firstOf(Node::Kind::Kernel, nodes_ / 2); }

  // One edit at a time, each after a launch: a second edit in a row could find its copy made.
  double editAlone() {
    const Graph graph = workload_.build();
    const Exec exec = instantiate(graph);
    const size_t node = kernelNearMiddle();
    unsigned version = 0;
    return medianWithin(budget_, [&] {
      launch(exec, stream_);
      const double time = timeOf([&] { workload_.edit(exec, node, ++version); });
      finishAll();
      return time;
    });
  }

  // A first exec pays for what all share; the others are many enough to hide the size of a slab.
  // Each outlives a graph of its own, and so shares nothing with one.
  double bytesPerNode() {
    const auto launchedAlone = [this](size_t count) {
      std::vector<Exec> execs(count);
      for (Exec& exec : execs) exec = std::move(launchedExecs(workload_.build(), 1).front());
      return execs;
    };
    const std::vector<Exec> first = launchedAlone(1);
    const size_t count = std::clamp<size_t>(50'000 / nodes_, 1, kExecsInTurn);
    const double before = bytesInUse();
    const std::vector<Exec> others = launchedAlone(count);
    return (bytesInUse() - before) / static_cast<double>(count * nodes_);
  }

  double eager(Node::Kind kind) {
    const size_t node = firstOf(kind);
    return bursts(1, stream_, [&] { workload_.enqueue(stream_, node); });
  }

  // The kernel gives the event something new to mark, and is not timed.
  double recordAndWait() {
    const Stream waiter = makeStream();
    const Event event = makeEvent(hipEventDisableTiming);
    const size_t kernel = firstOf(Node::Kind::Kernel);
    const size_t length = burstLength(1);
    return medianWithin(budget_, [&] {
      double time = 0;
      for (size_t count = 0; count < length; ++count) {
        workload_.enqueue(stream_, kernel);
        time += timeOf([&] {
          HIP_CALL(hipEventRecord, event.get(), stream_.get());
          HIP_CALL(hipStreamWaitEvent, waiter.get(), event.get(), 0);
        });
      }
      finishAll();
      return time / static_cast<double>(length);
    });
  }

  Stream stream_ = makeStream();
  Workload workload_;
  size_t nodes_;
  Microseconds budget_;
  Clock::time_point firstKernelDone_;
};

[[noreturn]] void run(std::span<char*> words) {
  if (words.size() < 5) {
    throw std::invalid_argument("usage: graph-measure SHAPE BUDGET_US LIMIT_S STARTED_NS ROW...");
  }
  const Microseconds budget(std::stod(words[1]));
  const auto limitSeconds = static_cast<unsigned>(std::stoul(words[2]));
  const Clock::time_point started{std::chrono::nanoseconds(std::stoll(words[3]))};
  Bench bench(parseShape(words[0]), budget);
  for (const char* name : words.subspan(4)) {
    alarm(limitSeconds);
    report(bench.measure(rowNamed(name), started));
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace hipshot::perf

int main(int argc, char** argv) try {
  hipshot::perf::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  hipshot::perf::refuse(error.what());
}
