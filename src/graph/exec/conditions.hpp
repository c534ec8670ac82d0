#pragma once

#include <span>
#include <vector>

#include "channel/channel.hpp"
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

  // While it lives, the channel's next launch runs after the last launch of any exec that shares a
  // condition, and no such exec can launch.
  class Turn {
   public:
    Turn(const Conditions& conditions, channel::Channel& channel);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() = default;

    void finish(const channel::Point& launch) const;

   private:
    // The conditions' locks, as one.
    struct Locks {
      void lock() const;
      void unlock() const;

      const List& conditions;
    };

    const Locks locks_;
    const std::scoped_lock<const Locks> held_{locks_};
  };

 private:
  void sortAndCheck();

  List conditions_;  // by address, the order of their locks
};

}  // namespace hipshot::graph
