// The last rank fails to come to a collective, and the others must get out with nothing left
// behind.

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "job.hpp"

namespace hipshot::clients {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kCount = 256;
constexpr unsigned kLaunches = 4;

enum class Fate { kComes, kStaysAway, kDies };

// Device memory, host memory and hardware queues.
using Holdings = std::array<uint64_t, 3>;

Holdings holdings() {
  perf::finishAll();
  const auto counters = perf::emulatorCounters();
  if (!counters) throw std::runtime_error("only the emulator can tell what a process holds");
  return {counters->liveDeviceBytes, counters->liveHostBytes, counters->liveAqlQueues};
}

// A runtime may give things back from a thread of its own, a little later.
void requireNoMoreThan(const Holdings& before) {
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  for (Holdings now; !std::ranges::equal(now = holdings(), before, std::less_equal{});) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(
          fmt::format("device bytes, host bytes and queues went from {} to {}", before, now));
    }
    std::this_thread::sleep_for(10ms);
  }
}

// ncclCommAbort stops the kernels, and then waits until their graphs have been destroyed. So it is
// called from a watchdog thread, as in PyTorch. Odd ranks destroy the graph first, while it runs.
void abandon(const Job& job, Communicator communicator, perf::Exec exec) {
  if (job.rank() % 2 == 1) exec.reset();
  const std::jthread watchdog([&] { CHECK_RCCL(ncclCommAbort(communicator.release())); });
  perf::finishAll();
  exec.reset();
}

// All ranks launch a collective's graph, and then all launch it again but perhaps the last.
void runJob(const Job& job, Fate ofLastRank) {
  Communicator communicator = job.connect();
  const Exchange exchange(communicator.get(), Collective::kAllReduce, kCount);
  const perf::Stream stream = perf::makeStream();
  perf::Exec exec = captureRound(exchange, stream);
  const auto launch = [&] {
    for (unsigned index = 0; index < kLaunches; ++index) perf::launch(exec, stream);
  };
  launch();
  perf::finishAll();
  exchange.requireRounds(kLaunches);
  job.rendezvous.waitForAll();

  const Fate fate = job.rank() == job.ranks - 1 ? ofLastRank : Fate::kComes;
  if (fate == Fate::kDies) _exit(EXIT_SUCCESS);  // As when it is killed, nothing is cleaned up.
  if (fate == Fate::kComes) launch();
  if (ofLastRank == Fate::kComes) return perf::finishAll();

  std::this_thread::sleep_for(200ms);
  if (fate == Fate::kComes && hipStreamQuery(stream.get()) != hipErrorNotReady) {
    throw std::runtime_error("a collective ended without one of its ranks");
  }
  if (ofLastRank == Fate::kStaysAway) job.rendezvous.waitForAll();
  abandon(job, std::move(communicator), std::move(exec));
}

// Runtimes keep some things for later, so the measure is what a job that went well leaves.
void survive(const Job& job, Fate ofLastRank) {
  runJob(job, Fate::kComes);
  const Holdings healthy = holdings();
  runJob(job, ofLastRank);
  requireNoMoreThan(healthy);
}

}  // namespace

void surviveAbsentRank(const Job& job) { survive(job, Fate::kStaysAway); }
void surviveDeadRank(const Job& job) { survive(job, Fate::kDies); }

}  // namespace hipshot::clients
