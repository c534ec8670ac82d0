// The work whose time on the GPU `hipshot doctor` and `hipshot tune` report. It uses HIP's public
// API alone.

#pragma once

#include <array>
#include <span>
#include <string_view>

namespace hipshot::tools::probe {

struct Workload {
  enum class Kind { Upload, PeerCopy, EagerKernels, Graph };

  std::string_view title;
  Kind kind;
  // A graph is one kernel, and then this many forks, each of which a kernel joins.
  unsigned forks = 0;
  unsigned branches = 0;
  unsigned napsInBranch = 0;  // of about 4 microseconds

  constexpr unsigned nodes() const { return 1 + forks * (branches + 1); }
};

inline constexpr std::array<Workload, 7> kWorkloads = {{
    {"pinned upload of 4 MiB", Workload::Kind::Upload},
    {"copy of 4 MiB to a peer", Workload::Kind::PeerCopy},
    {"20 eager kernels", Workload::Kind::EagerKernels},
    {"chain of 20", Workload::Kind::Graph, 19, 0},
    {"diamond of four short kernels", Workload::Kind::Graph, 1, 2},
    {"30 forks of three short kernels", Workload::Kind::Graph, 30, 3},
    {"four long branches", Workload::Kind::Graph, 1, 4, 25},
}};

// Graphs of a decoding step's size, in which the cost of each node shows.
inline constexpr std::array<Workload, 2> kReplays = {{
    {"chain of 400 short kernels", Workload::Kind::Graph, 399, 0},
    {"100 forks of three short kernels", Workload::Kind::Graph, 100, 3},
}};

// Prints "TITLE=MICROSECONDS", of one round, for each workload that the current GPU can run.
void timeWorkloads(std::span<const Workload> workloads);

}  // namespace hipshot::tools::probe
