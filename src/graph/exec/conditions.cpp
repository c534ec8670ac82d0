#include "graph/exec/conditions.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>

#include "base/utility.hpp"

namespace hipshot::graph {
namespace {

using channel::Condition;

constexpr auto kAddress = &Ref<Condition>::get;

}  // namespace

// A launch cannot know how often a body will run, which events, graph memory and the wait for
// pageable copies all need. Host nodes are left out as CUDA does.
void requireFitForBody(const work::Operation& operation) {
  require(std::visit(Overloaded{
                         [](const work::Nothing&) { return true; },
                         [](const work::KernelLaunch&) { return true; },
                         [](const work::Copy&) { return true; },
                         [](const work::Fill&) { return true; },
                         [](const work::Conditional&) { return true; },
                         [](const auto&) { return false; },
                     },
                     operation),
          "a conditional body takes only kernel, copy, memset, empty, child and conditional nodes");
  require(!work::copiesPageable(operation), "a conditional body cannot copy pageable memory");
}

Conditions::Conditions(const Topology& topology, std::span<const Node* const> nodes) {
  if (!topology.hasConditions()) return;
  for (Vertex vertex = 0; vertex < nodes.size(); ++vertex) {
    const Node* node = nodes[vertex];
    if (node == nullptr || !node->work) continue;
    if (topology.isInBody(vertex)) requireFitForBody(node->work->operation());
    if (const auto* conditional = node->operation<work::Conditional>()) {
      conditions_.emplace_back(conditional->condition);
    }
  }
  sortAndCheck();

  // An exec keeps only its nodes' conditions alive, and a kernel might set any other.
  for (const Topology::Subgraph& subgraph : topology.subgraphs()) {
    if (subgraph.graph == nullptr) continue;
    for (const Graph::HeldCondition& held : Graph::find(subgraph.graph)->conditions()) {
      require(std::ranges::binary_search(conditions_, held.condition.get(), {}, kAddress),
              "a conditional handle of the graph has no node");
    }
  }
}

void Conditions::sortAndCheck() {
  std::ranges::sort(conditions_, {}, kAddress);
  require(std::ranges::adjacent_find(conditions_) == conditions_.end(),
          "two nodes of the graph have the same conditional handle");
}

Conditions Conditions::replacing(List older, const Conditions& newer) const {
  std::ranges::sort(older, {}, kAddress);
  Conditions result = newer;
  std::ranges::set_difference(conditions_, older, std::back_inserter(result.conditions_), {},
                              kAddress, kAddress);
  result.sortAndCheck();
  return result;
}

Ref<const work::Work> Conditions::assignDefaults(device::Device& device) const {
  std::vector<work::WordAccess> writes;
  for (const Ref<Condition>& condition : conditions_) {
    const std::optional<uint32_t> value = condition->launchValue;
    if (!value) continue;
    auto* word = reinterpret_cast<std::byte*>(condition->word());
    writes.push_back({.word = {.address = word, .reach = work::Reach::Mapped}, .value = *value});
  }
  if (writes.empty()) return nullptr;
  return work::Work::create(work::WordAccesses{&device, writes, false});
}

void Conditions::Turn::Locks::lock() const {
  for (const Ref<Condition>& condition : conditions) condition->lock.lock();
}

void Conditions::Turn::Locks::unlock() const {
  for (const Ref<Condition>& condition : conditions) condition->lock.unlock();
}

Conditions::Turn::Turn(const Conditions& conditions, channel::Channel& channel)
    : locks_{conditions.conditions_} {
  const channel::Point* followed = nullptr;
  for (const Ref<Condition>& condition : locks_.conditions) {
    if (followed == nullptr || condition->lastLaunch != *followed)
      channel.follow(condition->lastLaunch);
    followed = &condition->lastLaunch;
  }
}

void Conditions::Turn::finish(const channel::Point& launch) const {
  for (const Ref<Condition>& condition : locks_.conditions) {
    condition->lastLaunch.moveTo(*launch.timeline, launch.ticket);
  }
}

}  // namespace hipshot::graph
