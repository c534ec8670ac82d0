#pragma once

#include <vector>

#include "aql/batch.hpp"
#include "stream/work.hpp"

namespace hipshot::stream {

// A graph as a channel launches it.
//
// Invariants: a packet of lane 0 on the home device, behind all others, completes kDoneSignal with
//             a system release. Each further signal is completed by exactly one packet.
// Threading:  the owner keeps it unchanged during a call to launch, which copies what it still
//             needs afterwards.
struct Program {
  // The signals that patches name by number.
  static constexpr uint32_t kDoneSignal = 0;  // the launching channel's timeline
  static constexpr uint32_t kWakeSignal = 1;  // the pump's
  static constexpr uint32_t kFirstOwnSignal = 2;

  // A signal that is an event's: the one that a record completes, or that a wait waits for.
  struct EventSignal {
    uint32_t number;
    Ref<const Work> work;
  };

  device::Device* home = nullptr;
  aql::BatchList batches;
  uint64_t sideLaneDevices = 0;  // one bit for each that has lanes, not counting home's lane 0
  uint32_t signalCount = kFirstOwnSignal;
  std::vector<EventSignal> events;         // in the order of their packets
  std::vector<Ref<const Work>> hostSteps;  // by aql::Batch::pause; null if disabled
  uint32_t pageableCopies = 0;             // among them
};

}  // namespace hipshot::stream
