// The numbers by which tools name graphs, execs and nodes.

#include <mutex>
#include <unordered_map>

#include "abi/graph/nodes.hpp"
#include "abi/v7/later_calls.h"
#include "base/utility.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

// A graph or exec gets its number when it is first asked for, so other programs pay nothing.
class Ids {
 public:
  unsigned of(void* liveHandle) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = byHandle_.find(liveHandle); known != byHandle_.end()) {
      return known->second;
    }
    if (byHandle_.size() > 2 * liveAtLastPruning_) prune();
    return byHandle_[liveHandle] = ++last_;
  }

 private:
  // No handle is issued twice, so the entry of a dead one only takes room.
  void prune() {
    std::erase_if(byHandle_, [](const auto& entry) {
      return graph::Graph::find(static_cast<hipGraph_t>(entry.first)) == nullptr &&
             graph::Exec::find(static_cast<hipGraphExec_t>(entry.first)) == nullptr;
    });
    liveAtLastPruning_ = byHandle_.size();
  }

  std::mutex mutex_;
  std::unordered_map<void*, unsigned> byHandle_;
  size_t liveAtLastPruning_ = 0;
  unsigned last_ = 0;
};

}  // namespace

hipError_t hipGraphGetId(hipGraph_t graph, unsigned* id) {
  return call([&] { deref(id) = immortal<Ids>().of(graphOf(graph).handle()); });
}

hipError_t hipGraphExecGetId(hipGraphExec_t exec, unsigned* id) {
  return call([&] {
    execOf(exec);
    deref(id) = immortal<Ids>().of(exec);
  });
}

hipError_t hipGraphNodeGetLocalId(hipGraphNode_t node, unsigned* id) {
  return call([&] { deref(id) = nodeOf(node).serial; });
}

hipError_t hipGraphNodeGetToolsId(hipGraphNode_t node, unsigned long long* id) {
  return call([&] {
    const graph::Node& asked = nodeOf(node);
    deref(id) = uint64_t{immortal<Ids>().of(asked.graph->handle())} << 32 | asked.serial;
  });
}
