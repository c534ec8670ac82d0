#pragma once

#include <memory>
#include <vector>

#include "base/fast_mutex.hpp"
#include "base/ref.hpp"
#include "channel/marker.hpp"
#include "channel/shared_event.hpp"

namespace hipshot::channel {

// What the next captured node depends on. It may have repeats, and nodes since destroyed.
using Frontier = std::vector<hipGraphNode_t>;

// What captures need to know of an event's latest record.
struct RecordPlace {
  hipStream_t stream = nullptr;  // null for the null stream, and for a graph's node
  uint64_t captureId = 0;        // zero unless it was captured
  Frontier frontier;
};

// A HIP event: a name for the marker of its latest record.
//
// Lifetime: the program's handle holds one reference, and each graph node that names it another.
class Event : public RefCounted<Event> {
 public:
  static hipEvent_t create(device::Device& device, unsigned flags,
                           std::shared_ptr<SharedEvent> shared = nullptr);
  static Event* find(hipEvent_t handle);
  // Kills the handle and drops its reference.
  void destroy();

  hipEvent_t handle() const { return handle_; }
  device::Device& device() const { return device_; }
  unsigned flags() const { return flags_; }

  // Null unless other processes can have it too.
  const std::shared_ptr<SharedEvent>& shared() const { return shared_; }

  // Null until it is first recorded.
  Ref<Marker> marker() const {
    const std::scoped_lock lock(lock_);
    return marker_;
  }

  // `stream` is the one that it was recorded in, as RecordPlace has it.
  void setMarker(Ref<Marker> marker, hipStream_t stream = nullptr) {
    const std::scoped_lock lock(lock_);
    std::swap(marker_, marker);
    place_.stream = stream;
    place_.captureId = 0;
  }

  RecordPlace place() const {
    const std::scoped_lock lock(lock_);
    return place_;
  }

  // For a captured record, which leaves the marker as it was.
  void setPlace(RecordPlace place) {
    const std::scoped_lock lock(lock_);
    std::swap(place_, place);
  }

  // What a record of it must release, and so make visible to whoever waits.
  aql::Scope releaseScope() const {
    return (flags_ & hipEventDisableSystemFence) != 0 ? aql::Scope::None : aql::Scope::System;
  }

  // Whether a thread that waits for it sleeps, and so needs an interrupt.
  bool isBlocking() const {
    return (flags_ & hipEventBlockingSync) != 0 || device_.sleepsInWaits();
  }
  Marker::Kind markerKind() const {
    return isBlocking() ? Marker::Kind::Interrupt : Marker::Kind::Polled;
  }

 private:
  Event(device::Device& device, unsigned flags) : device_(device), flags_(flags) {}

  device::Device& device_;
  const unsigned flags_;
  hipEvent_t handle_ = nullptr;
  std::shared_ptr<SharedEvent> shared_;
  mutable FastMutex lock_;
  Ref<Marker> marker_;
  RecordPlace place_;
};

}  // namespace hipshot::channel
