// Publishing a graph with host steps out of order, so that each holds up only what depends on it.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "channel/host_step.hpp"

namespace hipshot::channel {

// One host step, or whole stages of packets that all come after the same host steps.
//
// Invariant: packets wait only for earlier stretches, which come after none but those host steps.
//            So it is safe to publish any stretch whose host steps have finished, if all earlier
//            ones of which that is true have been.
struct Stretch {
  uint32_t firstBatch = 0;
  uint32_t endBatch = 0;
  uint8_t awaitedSteps = 0;         // the latest of each host lane that it comes after
  std::optional<uint8_t> hostLane;  // if it is a host step
  std::vector<uint32_t> awaiting;   // the stretches that have it among their awaited steps
};

// The stretches of one launch whose host steps have finished.
//
// Threading: its channel's lock guards it.
class ReadyStretches {
 public:
  // A launch that is under way is not disturbed.
  void makeRoomFor(size_t stretches) {
    unfinishedSteps_.reserve(stretches);
    packets_.reserve(stretches);
  }

  // The last launch must have been published. There must be room, and the stretches must last.
  void begin(std::span<const Stretch> stretches) noexcept {
    stretches_ = stretches;
    unfinishedSteps_.clear();
    for (const Stretch& stretch : stretches) {
      if (stretch.awaitedSteps == 0) add(unfinishedSteps_.size());
      unfinishedSteps_.push_back(stretch.awaitedSteps);
    }
  }

  // Null if that lane has none to run now.
  const Stretch* hostStep(uint8_t lane) const { return hostSteps_[lane]; }

  void finishHostStep(uint8_t lane) noexcept {
    for (const uint32_t index : std::exchange(hostSteps_[lane], nullptr)->awaiting) {
      if (--unfinishedSteps_[index] == 0) add(index);
    }
  }

  // The earliest, or null.
  const Stretch* takePackets() noexcept {
    if (packets_.empty()) return nullptr;
    std::ranges::pop_heap(packets_, std::greater());
    const Stretch& earliest = stretches_[packets_.back()];
    packets_.pop_back();
    return &earliest;
  }

 private:
  void add(uint32_t index) noexcept {
    if (const std::optional<uint8_t> lane = stretches_[index].hostLane) {
      hostSteps_[*lane] = &stretches_[index];
    } else {
      packets_.push_back(index);
      std::ranges::push_heap(packets_, std::greater());
    }
  }

  std::span<const Stretch> stretches_;
  std::vector<uint8_t> unfinishedSteps_;  // by stretch
  std::vector<uint32_t> packets_;         // a heap of stretches
  std::array<const Stretch*, kHostLanes> hostSteps_{};
};

}  // namespace hipshot::channel
