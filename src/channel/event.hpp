#pragma once

#include <memory>

#include "base/ref.hpp"
#include "base/spin_lock.hpp"
#include "channel/marker.hpp"
#include "stream/capture.hpp"

namespace hipshot::stream {
class SharedEvent;
}

namespace hipshot::channel {

// A HIP event: a name for the marker of its latest record.
//
// Lifetime: the program's handle holds one reference, and each graph node that names it another.
class Event : public RefCounted<Event> {
 public:
  static hipEvent_t create(device::Device& device, unsigned flags,
                           std::shared_ptr<stream::SharedEvent> shared = nullptr);
  static Event* find(hipEvent_t handle);
  // Kills the handle and drops its reference.
  void destroy();

  hipEvent_t handle() const { return handle_; }
  device::Device& device() const { return device_; }
  unsigned flags() const { return flags_; }

  // Null unless other processes can have it too.
  stream::SharedEvent* shared() const { return shared_.get(); }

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

  stream::RecordPlace place() const {
    const std::scoped_lock lock(lock_);
    return place_;
  }

  // For a captured record, which leaves the marker as it was.
  void setPlace(stream::RecordPlace place) {
    const std::scoped_lock lock(lock_);
    std::swap(place_, place);
  }

  // What a record of it must release, and so make visible to whoever waits.
  aql::Scope releaseScope() const {
    return (flags_ & hipEventDisableSystemFence) != 0 ? aql::Scope::None : aql::Scope::System;
  }

  bool query() const;
  void synchronize() const;

 private:
  Event(device::Device& device, unsigned flags) : device_(device), flags_(flags) {}

  device::Device& device_;
  const unsigned flags_;
  hipEvent_t handle_ = nullptr;
  std::shared_ptr<stream::SharedEvent> shared_;
  mutable SpinLock lock_;
  Ref<Marker> marker_;
  stream::RecordPlace place_;
};

}  // namespace hipshot::channel
