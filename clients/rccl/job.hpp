// What a scenario is given, and the scenarios.
#pragma once

#include <memory>
#include <vector>

#include "examples/ranks.hpp"
#include "exchange.hpp"

namespace hipshot::clients {

// It must outlive the graphs that use it, since RCCL waits for their destruction.
using Communicator = perf::Owner<ncclComm_t, ncclCommDestroy>;

// One process's view of the job. Rank N uses GPU N.
struct Job {
  int ranks;
  std::vector<int> ownRanks;  // all of them, or one
  Rendezvous& rendezvous;

  // These two are for a process with one rank.
  int rank() const { return ownRanks.front(); }
  Communicator connect() const {
    ncclComm_t communicator = nullptr;
    CHECK_RCCL(ncclCommInitRank(&communicator, ranks, rendezvous.agreeOnId(rank()), rank()));
    return Communicator(communicator);
  }
};

inline void beginCapture(const perf::Stream& stream) {
  HIP_CALL(hipStreamBeginCapture, stream.get(), hipStreamCaptureModeThreadLocal);
}

// The graph is destroyed at once, as PyTorch does it.
inline perf::Exec instantiateCapture(const perf::Stream& stream, unsigned long long flags = 0) {
  hipGraphExec_t exec = nullptr;
  HIP_CALL(hipGraphInstantiateWithFlags, &exec, perf::endCapture(stream).get(), flags);
  return perf::Exec(exec);
}

inline perf::Exec captureRound(const Exchange& exchange, const perf::Stream& stream) {
  beginCapture(stream);
  exchange.runRound(stream.get());
  return instantiateCapture(stream);
}

// Each throws if it fails. Only the first takes a process with several ranks.

// collectives.cpp
void runEveryCollective(const Job& job);
void runWithoutWait(const Job& job);

// deadlocks.cpp
void runOnParallelBranches(const Job& job);
void runOnPrioritySideStream(const Job& job);
void runOnManyStreams(const Job& job);
void runFarAhead(const Job& job);

// lost_ranks.cpp
void surviveAbsentRank(const Job& job);
void surviveDeadRank(const Job& job);  // No scenario can follow this one.

}  // namespace hipshot::clients
