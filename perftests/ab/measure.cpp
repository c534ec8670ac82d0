// graph-measure: one side of the A/B benchmark, on whichever runtime the process has.
//
//   graph-measure SHAPE BUDGET_US LIMIT_S STARTED_NS ROW...
//
// A row that takes longer than LIMIT_S ends the process with SIGALRM. STARTED_NS is the steady
// clock just before the process was started.

#include <span>

#include "affinity.hpp"
#include "bench.hpp"
#include "calls.hpp"

namespace hipshot::perf {
namespace {

Reading measure(Bench& bench, const RowInfo& info, Microseconds startUp) {
  switch (info.row) {
    case Row::Launch:
    case Row::LaunchCaptured:
    case Row::LaunchTwoThreads:
    case Row::LaunchInTurn:
    case Row::LaunchUnderTool:
    case Row::LaunchOnDevice:
    case Row::LaunchIf:
    case Row::LaunchIfOnDevice: return measureLaunch(bench, info.row);
    case Row::LaunchAhead: return {launchFarAhead(bench)};
    case Row::LaunchTraced:
    case Row::LaunchRoctracer:
    case Row::KernelTraced:
    case Row::KernelRoctracer: return {tracedWork(bench, info)};
    case Row::FirstLaunch:
    case Row::Instantiate:
    case Row::Destroy: return {stageOfExecLife(bench, info.row)};
    case Row::Build: return {buildGraphs(bench)};
    case Row::Capture: return {captureGraphs(bench)};
    case Row::Update: return {updateAll(bench)};
    case Row::SetAll: return {editAll(bench)};
    case Row::Recapture: return {recapture(bench)};
    case Row::Edit: return {editOne(bench)};
    case Row::Toggle: return {toggleOne(bench)};
    case Row::EditAlone: return {editAlone(bench)};
    case Row::Memory: return {bytesPerNode(bench)};
    case Row::EagerKernel: return {eager(bench, Node::Kind::Kernel)};
    case Row::EagerCopy: return {eager(bench, Node::Kind::Copy)};
    case Row::EagerFill: return {eager(bench, Node::Kind::Fill)};
    case Row::EventWait: return {recordAndWait(bench)};
    case Row::KernelAhead: return {kernelsFarAhead(bench)};
    case Row::HandOver: return {handOverRounds(bench, false)};
    case Row::HandOverAfterHost: return {handOverRounds(bench, true)};
    case Row::HostNode: return {hostNodes(bench, false)};
    case Row::HostNodeBeside: return {hostNodes(bench, true)};
    case Row::ManyStreams: return {lifeOfManyStreams(bench)};
    case Row::NullKernel: return {nullStreamKernel(bench, Crowd::None)};
    case Row::NullKernelAmongMany: return {nullStreamKernel(bench, Crowd::Present)};
    case Row::NullKernelAfterMany: return {nullStreamKernel(bench, Crowd::Gone)};
    case Row::DeviceSync: return {deviceSync(bench, Crowd::None)};
    case Row::DeviceSyncAmongMany: return {deviceSync(bench, Crowd::Present)};
    case Row::DeviceSyncAfterMany: return {deviceSync(bench, Crowd::Gone)};
    case Row::StartUp: return {startUp.count()};
    case Row::Calls: return {bursts(bench, 1, bench.stream, prepareCalls(info.name, bench.stream))};
  }
  throw std::logic_error("a row has no measurement");
}

[[noreturn]] void run(std::span<char*> words) {
  if (words.size() < 5) {
    throw std::invalid_argument("usage: graph-measure SHAPE BUDGET_US LIMIT_S STARTED_NS ROW...");
  }
  const Microseconds budget(std::stod(words[1]));
  const auto limitSeconds = static_cast<unsigned>(std::stoul(words[2]));
  const Clock::time_point started{std::chrono::nanoseconds(std::stoll(words[3]))};
  Bench bench(parseShape(words[0]), budget);
  bench.workload.warmUp(bench.stream);
  const Microseconds startUp = Clock::now() - started;
  separateFromEmulator();
  for (const char* name : words.subspan(4)) {
    alarm(limitSeconds);
    report(measure(bench, rowNamed(name), startUp));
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
