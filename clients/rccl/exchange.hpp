// One rank's side of a collective whose results are checked on the GPU.
#pragma once

#include <rccl/rccl.h>

#include <array>

#include "perftests/hip_handles.hpp"

namespace hipshot::clients {

enum class Collective { kAllReduce, kAllGather, kReduceScatter, kAllToAll, kSendReceive };

inline constexpr std::array kCollectives{Collective::kAllReduce, Collective::kAllGather,
                                         Collective::kReduceScatter, Collective::kAllToAll,
                                         Collective::kSendReceive};

// A round is produce(), communicate() and verify(), in that order on the GPU. Each round has other
// data, since the GPU counts them, so a graph can be launched again and again without a wait.
// The rank's GPU must be the current one in every call.
class Exchange {
 public:
  struct Shape {
    Collective collective;
    unsigned count;  // of the floats that one rank gives another
    unsigned rank;
    unsigned ranks;
  };

  Exchange(ncclComm_t communicator, Collective collective, unsigned count);

  void produce(hipStream_t stream) const;
  void communicate(hipStream_t stream) const;
  void verify(hipStream_t stream) const;
  void runRound(hipStream_t stream) const;

  // Keeps the stream busy for some milliseconds, in the rounds whose bits are set.
  void dawdle(hipStream_t stream, unsigned long long rounds) const;

  // Throws unless that many rounds have ended, each with the right values.
  void requireRounds(unsigned rounds) const;

 private:
  ncclComm_t communicator_;
  Shape shape_;
  perf::DeviceMemory input_;
  perf::DeviceMemory output_;
  perf::DeviceMemory tally_;
};

}  // namespace hipshot::clients
