// Work that hangs if a runtime puts it in another order on one rank than on the next.

#include "job.hpp"

namespace hipshot::clients {
namespace {

constexpr unsigned kCount = 256;

// hipshot times an exec's fourth to sixth launch, and has another schedule once those have
// finished.
constexpr unsigned kLaunchesToLearn = 6;
constexpr unsigned kLaunches = 12;

// A communicator with one collective, and a stream for it.
struct Branch {
  Branch(const Job& job, Collective collective, perf::Stream stream = perf::makeStream())
      : communicator(job.connect()),
        exchange(communicator.get(), collective, kCount),
        stream(std::move(stream)) {}

  Communicator communicator;
  Exchange exchange;
  perf::Stream stream;
};

// Rank 0 waits for the timed launches, and the others run on, so they change at different launches.
void launchWhileLearning(const Job& job, const perf::Exec& exec, const perf::Stream& stream) {
  for (unsigned launch = 1; launch <= kLaunches; ++launch) {
    perf::launch(exec, stream);
    if (launch == kLaunchesToLearn + (job.rank() == 0 ? 0 : 3)) perf::finish(stream);
  }
  perf::finishAll();
}

// `lateRounds(index)` has a bit for each round in which that branch starts late.
template <class LateRounds>
void runSideBySide(const Job& job, const std::vector<Branch>& branches, LateRounds lateRounds) {
  const perf::Stream& origin = branches.front().stream;
  const perf::Event event = perf::makeEvent(hipEventDisableTiming);
  beginCapture(origin);
  // Stock 7.2.4 lets a branch that is a root of the graph start before the last launch has ended.
  branches.front().exchange.dawdle(origin.get(), 0);
  for (size_t index = 1; index < branches.size(); ++index) {
    perf::handOver(origin, event, branches[index].stream);
  }
  for (size_t index = 0; index < branches.size(); ++index) {
    const auto& [communicator, exchange, stream] = branches[index];
    exchange.dawdle(stream.get(), lateRounds(index));
    exchange.runRound(stream.get());
  }
  for (size_t index = 1; index < branches.size(); ++index) {
    perf::handOver(branches[index].stream, event, origin);
  }
  launchWhileLearning(job, instantiateCapture(origin), origin);
}

}  // namespace

void runOnParallelBranches(const Job& job) {
  std::vector<Branch> branches;
  branches.emplace_back(job, Collective::kAllReduce);
  branches.emplace_back(job, Collective::kSendReceive);
  constexpr unsigned long long kAlways = ~0ULL;
  constexpr unsigned long long kEveryOther = kAlways / 3;
  const size_t rank = job.rank();
  // No branch is late; the same one is on all ranks; ranks disagree; and they also change sides.
  runSideBySide(job, branches, [](size_t /*index*/) { return 0ULL; });
  runSideBySide(job, branches, [](size_t index) { return index == 0 ? kAlways : 0; });
  runSideBySide(job, branches, [=](size_t index) { return index == rank % 2 ? kAlways : 0; });
  runSideBySide(job, branches, [=](size_t index) { return kEveryOther << (index + rank) % 2; });
  for (const Branch& branch : branches) branch.exchange.requireRounds(4 * kLaunches);
}

// As PyTorch does it: the collective has a stream of its own, and the main one computes meanwhile.
void runOnPrioritySideStream(const Job& job) {
  int least = 0;
  int greatest = 0;
  HIP_CALL(hipDeviceGetStreamPriorityRange, &least, &greatest);
  hipStream_t urgent = nullptr;
  HIP_CALL(hipStreamCreateWithPriority, &urgent, hipStreamNonBlocking, greatest);
  const auto [communicator, exchange, side] =
      Branch(job, Collective::kAllReduce, perf::Stream(urgent));
  const perf::Stream main = perf::makeStream();
  const perf::Event event = perf::makeEvent(hipEventDisableTiming);
  constexpr unsigned kLayers = 3;
  const auto runLayers = [&] {
    for (unsigned layer = 0; layer < kLayers; ++layer) {
      exchange.produce(main.get());
      perf::handOver(main, event, side);
      exchange.communicate(side.get());
      exchange.dawdle(main.get(), job.rank() == 0 && layer == 1 ? ~0ULL : 0);
      perf::handOver(side, event, main);
      exchange.verify(main.get());
    }
  };
  runLayers();
  beginCapture(main);
  runLayers();
  launchWhileLearning(job, instantiateCapture(main, hipGraphInstantiateFlagUseNodePriority), main);
  exchange.requireRounds(kLayers * (1 + kLaunches));
}

// Six communicators on four queues. All ranks submit in one order, as RCCL requires.
void runOnManyStreams(const Job& job) {
  constexpr size_t kStreams = 6;
  std::vector<Branch> branches;
  branches.reserve(kStreams);
  for (size_t index = 0; index < kStreams; ++index) {
    branches.emplace_back(job, kCollectives[index % kCollectives.size()]);
  }
  const auto lateRounds = [&](size_t index) { return 0x0410'4104ULL << (index + job.rank()) % 6; };
  for (size_t index = 0; index < kStreams; ++index) {
    branches[index].exchange.dawdle(branches[index].stream.get(), (job.rank() + index) % 2);
    branches[index].exchange.runRound(branches[index].stream.get());
  }

  std::vector<perf::Exec> execs;
  execs.reserve(kStreams);
  for (const Branch& branch : branches)
    execs.push_back(captureRound(branch.exchange, branch.stream));
  for (unsigned launch = 0; launch < kLaunches; ++launch) {
    for (size_t index = 0; index < kStreams; ++index) {
      branches[index].exchange.dawdle(branches[index].stream.get(), lateRounds(index));
      perf::launch(execs[index], branches[index].stream);
    }
  }
  perf::finishAll();

  runSideBySide(job, branches, lateRounds);
  for (const Branch& branch : branches) branch.exchange.requireRounds(1 + 2 * kLaunches);
}

// Rank 0 has made all of its launches before the others make their first.
void runFarAhead(const Job& job) {
  constexpr unsigned kLaunchesAhead = 100;
  const auto [communicator, exchange, stream] = Branch(job, Collective::kAllReduce);
  const perf::Stream side = perf::makeStream();
  const perf::Event event = perf::makeEvent(hipEventDisableTiming);
  exchange.runRound(stream.get());
  beginCapture(stream);
  exchange.produce(stream.get());
  perf::handOver(stream, event, side);
  exchange.communicate(stream.get());
  exchange.dawdle(side.get(), 0);
  perf::handOver(side, event, stream);
  exchange.verify(stream.get());
  const perf::Exec exec = instantiateCapture(stream);
  perf::finishAll();

  if (job.rank() != 0) job.rendezvous.waitForAll();
  for (unsigned launch = 1; launch <= kLaunchesAhead; ++launch) {
    perf::launch(exec, stream);
    if (job.rank() != 0 && launch == kLaunchesToLearn) perf::finish(stream);
  }
  if (job.rank() == 0) job.rendezvous.waitForAll();
  perf::finishAll();
  exchange.requireRounds(1 + kLaunchesAhead);
}

}  // namespace hipshot::clients
