// Each collective, eager and captured, and one that a program has forgotten to order.

#include <cstdlib>

#include "job.hpp"

namespace hipshot::clients {
namespace {

// In floats. The first is no multiple of anything, and the second takes several channels.
constexpr std::array kCounts{37U, 16'384U};

struct Rank {
  int gpu;
  Communicator communicator;
  perf::Stream stream;
  std::vector<Exchange> exchanges;
  perf::Exec exec;
};

template <class Visit>
void onEachGpu(std::vector<Rank>& ranks, Visit visit) {
  for (Rank& rank : ranks) {
    HIP_CALL(hipSetDevice, rank.gpu);
    visit(rank);
  }
}

std::vector<Rank> connectOwnRanks(const Job& job) {
  const ncclUniqueId id = job.rendezvous.agreeOnId(job.rank());
  std::vector<ncclComm_t> communicators(job.ranks);
  CHECK_RCCL(ncclGroupStart());
  for (const int rank : job.ownRanks) {
    HIP_CALL(hipSetDevice, rank);
    CHECK_RCCL(ncclCommInitRank(&communicators[rank], job.ranks, id, rank));
  }
  CHECK_RCCL(ncclGroupEnd());
  std::vector<Rank> ranks;
  ranks.reserve(job.ownRanks.size());
  for (const int rank : job.ownRanks) ranks.push_back({rank, Communicator(communicators[rank])});
  return ranks;
}

// One thread's calls for several ranks must be a group, and RCCL launches them at its end.
void runRoundOfEach(std::vector<Rank>& ranks) {
  for (size_t index = 0; index < ranks.front().exchanges.size(); ++index) {
    onEachGpu(ranks, [&](Rank& rank) { rank.exchanges[index].produce(rank.stream.get()); });
    CHECK_RCCL(ncclGroupStart());
    onEachGpu(ranks, [&](Rank& rank) { rank.exchanges[index].communicate(rank.stream.get()); });
    CHECK_RCCL(ncclGroupEnd());
    onEachGpu(ranks, [&](Rank& rank) { rank.exchanges[index].verify(rank.stream.get()); });
  }
}

}  // namespace

void runEveryCollective(const Job& job) {
  std::vector<Rank> ranks = connectOwnRanks(job);
  onEachGpu(ranks, [](Rank& rank) {
    rank.stream = perf::makeStream();
    for (const Collective collective : kCollectives) {
      for (const unsigned count : kCounts) {
        rank.exchanges.emplace_back(rank.communicator.get(), collective, count);
      }
    }
  });
  const auto requireRounds = [&](unsigned rounds) {
    onEachGpu(ranks, [&](Rank& rank) {
      perf::finishAll();
      for (const Exchange& exchange : rank.exchanges) exchange.requireRounds(rounds);
    });
  };

  runRoundOfEach(ranks);
  requireRounds(1);

  onEachGpu(ranks, [](Rank& rank) { beginCapture(rank.stream); });
  runRoundOfEach(ranks);
  onEachGpu(ranks, [](Rank& rank) { rank.exec = instantiateCapture(rank.stream); });
  const auto launch = [](Rank& rank) { perf::launch(rank.exec, rank.stream); };
  onEachGpu(ranks, launch);
  onEachGpu(ranks, launch);
  // Only with this setting may an eager collective follow a graph that is still running.
  if (std::getenv("NCCL_GRAPH_MIXING_SUPPORT") == nullptr) requireRounds(3);
  runRoundOfEach(ranks);
  requireRounds(4);
}

// For strict mode. The input is produced in a stream that the collective does not wait for, and
// late enough that the host cannot have seen it finish.
void runWithoutWait(const Job& job) {
  const Communicator communicator = job.connect();
  const Exchange exchange(communicator.get(), Collective::kAllReduce, kCounts[0]);
  const perf::Stream producer = perf::makeStream();
  const perf::Stream consumer = perf::makeStream();
  const perf::Event event = perf::makeEvent(hipEventDisableTiming);
  beginCapture(consumer);
  perf::handOver(consumer, event, producer);
  exchange.dawdle(producer.get(), ~0ULL);
  exchange.produce(producer.get());
  exchange.communicate(consumer.get());
  perf::handOver(producer, event, consumer);
  const perf::Exec exec = instantiateCapture(consumer);
  for (int launch = 0; launch < 3; ++launch) perf::launch(exec, consumer);
  perf::finishAll();
}

}  // namespace hipshot::clients
