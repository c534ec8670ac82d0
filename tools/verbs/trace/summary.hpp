// Where the time of one process's graphs went.

#pragma once

#include <map>
#include <unordered_map>

#include "recording.hpp"

namespace hipshot::tools::tracing {

// The launches of one graph, or all eager work. Times are sums, in nanoseconds.
struct Account {
  struct Share {
    uint64_t count = 0;
    uint64_t time = 0;
  };

  void add(const Recording::Work& work, const Recording& recording);

  trace::GraphId graph = 0;
  uint64_t launches = 0;
  uint64_t span = 0;  // from the beginning of a launch's first activity to the end of its last
  uint64_t criticalPath = 0;
  uint64_t gaps = 0;  // within the span, while none of the launch's activities ran
  Share all;
  std::map<std::string, Share, std::less<>> byName;
};

// It keeps the graphs that are alive, and the costliest of the others.
class Summary {
 public:
  explicit Summary(const Recording& recording) : recording_(recording) {}

  void add(const Recording::Graph& graph);
  void add(const Recording::Work& work);
  void endGraph(trace::GraphId graph);

  // Ends all graphs.
  std::string finish();

 private:
  // As far as it has been read. It has several records if it has a loop.
  struct Launch {
    std::vector<uint64_t> timeByVertex;
    uint64_t begin = UINT64_MAX;
    uint64_t end = 0;
    uint64_t busy = 0;
  };

  struct LiveGraph {
    void count(const Launch& launch);

    Account account;
    uint32_t vertexCount = 0;
    std::vector<trace::Edge> edges;  // each after all that lead to its start
    // By number. The rounds of a later one can be read before the end of an earlier one.
    std::map<uint64_t, Launch> open;
  };

  const Recording& recording_;
  std::unordered_map<trace::GraphId, LiveGraph> live_;
  std::vector<Account> costliest_;
  uint64_t otherGraphs_ = 0;
  uint64_t otherSpan_ = 0;
  Account eager_;
};

}  // namespace hipshot::tools::tracing
