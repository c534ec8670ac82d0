#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "aql/batch.hpp"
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

// A graph as a channel launches it.
//
// Invariants: a packet of lane 0 on the home device, behind all others, completes kDoneSignal with
//             a system release. Each further signal is completed by exactly one packet. No branch
//             leads to a batch before the first branch.
// Threading:  the owner keeps it unchanged during a call to launch, which copies what it still
//             needs afterwards.
struct Program {
  // The signals that patches name by number.
  static constexpr uint32_t kDoneSignal = 0;  // the launching channel's timeline
  static constexpr uint32_t kWakeSignal = 1;  // the pump's
  static constexpr uint32_t kFirstOwnSignal = 2;

  static constexpr size_t kMaxLanes =
      size_t{device::Device::kMaxDevices} * device::QueuePool::kQueues;

  // A signal that is an event's: the one that a record completes, or that a wait waits for.
  struct EventSignal {
    uint32_t number;
    Ref<const work::Work> work;
  };

  // What the batches without packets stand for.
  struct Pauses {
    std::vector<Ref<const work::Work>> hostSteps;  // null if disabled
    std::shared_ptr<const std::vector<Branch>> branches;
  };

  device::Device* home = nullptr;
  aql::BatchList batches;
  device::DeviceSet sideLaneDevices;  // those that have lanes, not counting home's lane 0
  uint32_t signalCount = kFirstOwnSignal;
  uint32_t pageableCopies = 0;      // among the host steps
  std::vector<EventSignal> events;  // in the order of their packets
  Pauses pauses;
};

}  // namespace hipshot::channel
