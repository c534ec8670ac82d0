#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "aql/batch.hpp"
#include "channel/stretches.hpp"
#include "device/device_set.hpp"
#include "work/work.hpp"

namespace hipshot::channel {

// A place where a launch goes on with another batch than the next. Nothing past it is published
// before its batch's signal, if it has one, is zero.
struct Branch {
  // Counted in batches from the branch's own. The condition's value picks one, and any larger value
  // the last.
  int32_t targetFor(uint32_t value) const {
    return targets[std::min<size_t>(value, targets.size() - 1)];
  }

  Ref<const work::Work> conditional;  // null for a plain jump
  std::vector<int32_t> targets;
  // The signals of a loop's body, which have all been waited for and must serve again.
  uint32_t firstRearmed = 0;
  uint32_t rearmedCount = 0;
};

// What a graph's batches without ordinary packets stand for, by Batch::subject.
//
// Threading: a launch in a backlog shares it, and it does not change while it is shared.
struct Subjects : RefCounted<Subjects> {
  Subjects() = default;
  Subjects(const Subjects& other)
      : RefCounted(),
        hostSteps(other.hostSteps),
        branches(other.branches),
        engineCopies(other.engineCopies),
        stretches(other.stretches) {}

  // About what it holds, with the work that it names.
  size_t bytes() const {
    return (hostSteps.size() + branches.size() + engineCopies.size()) * sizeof(work::Work);
  }

  std::vector<HostStep> hostSteps;
  std::vector<Branch> branches;
  std::vector<Ref<const work::Work>> engineCopies;  // null for a node that is disabled
  // Null if the batches go in their order: without host steps, or with branches.
  std::shared_ptr<const std::vector<Stretch>> stretches;
};

// A graph as a channel launches it.
//
// Invariants: a packet of lane 0 on the home device, behind all others, completes kDoneSignal with
//             a system release. Each further signal is completed exactly once. No branch leads to a
//             batch before the first branch.
// Threading:  the owner keeps it unchanged during a call to launch, which copies what it still
//             needs afterwards.
struct Commands {
  // The signals that patches name by number.
  static constexpr uint32_t kDoneSignal = 0;  // the launching channel's timeline
  static constexpr uint32_t kWakeSignal = 1;  // the pump's
  static constexpr uint32_t kFirstOwnSignal = 2;

  static constexpr size_t kMaxLanes =
      size_t{device::Device::kMaxDevices} * aql::Lane::kMostPerDevice;

  // A signal that is an event's: the one that a record completes, or that a wait waits for.
  struct EventSignal {
    uint32_t number;
    uint32_t batch;  // the position of the one that has its packet
    Ref<const work::Work> work;
  };

  // It is then packets for the channel's own queue and nothing else.
  bool isPlain() const { return signalCount == kFirstOwnSignal; }
  bool hasHostSteps() const { return subjects && !subjects->hostSteps.empty(); }
  bool hasBranches() const { return subjects && !subjects->branches.empty(); }
  bool hasStretches() const { return subjects && subjects->stretches; }

  void copyAllButBatchesOf(const Commands& other) {
    home = other.home;
    signalCount = other.signalCount;
    namesQueues = other.namesQueues;
    pageableCopies = other.pageableCopies;
    subjects = other.subjects;
    sideLanes = other.sideLanes;
    otherDevices = other.otherDevices;
    events = other.events;
  }

  device::Device* home = nullptr;
  aql::BatchList batches;
  uint32_t signalCount = kFirstOwnSignal;
  bool namesQueues = false;          // Some kernel's arguments hold for one hardware queue only.
  uint32_t pageableCopies = 0;       // among the host steps
  Ref<Subjects> subjects;            // null if it has none
  std::vector<aql::Lane> sideLanes;  // all that it uses but lane 0 at home
  device::DeviceSet otherDevices;    // that it has work for
  std::vector<EventSignal> events;   // in the order of their packets
};

}  // namespace hipshot::channel
