#pragma once

#include <functional>
#include <span>
#include <vector>

#include "channel/condition.hpp"
#include "graph/schedule/topology.hpp"

namespace hipshot::graph {

// Throws unless the body of a conditional node may hold the operation.
void requireFitForBody(const work::Operation& operation);

// The conditions of an exec's nodes.
class Conditions {
 public:
  using List = std::vector<Ref<channel::Condition>>;

  Conditions() = default;
  // `nodes` are by vertex. Throws if a body holds what it may not, or a handle has not exactly one
  // node.
  Conditions(const Topology& topology, std::span<const Node* const> nodes);

  bool isEmpty() const { return conditions_.empty(); }
  bool operator==(const Conditions&) const = default;

  // These with `newer` in place of `older`. Throws if a condition would then have two nodes.
  Conditions replacing(List older, const Conditions& newer) const;

  // The work that gives them their default values. Null if none has one.
  Ref<const work::Work> assignDefaults(device::Device& device) const;

  // `enqueue` gives a launch to `channel`, and returns its end. It runs after the last launch of
  // any exec that shares a condition, and before the next.
  channel::Point takeTurn(channel::Channel& channel,
                          const std::function<channel::Point()>& enqueue) const;

 private:
  void sortAndCheck();

  List conditions_;  // by address, the order of their locks
};

}  // namespace hipshot::graph
