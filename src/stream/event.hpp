#pragma once

#include "base/ref.hpp"
#include "base/spin_lock.hpp"
#include "stream/capture.hpp"
#include "stream/marker.hpp"

namespace hipshot::stream {

// A HIP event: a name for the marker of its latest record.
//
// Lifetime: the program's handle holds one reference, and each graph node that names it another.
class Event : public RefCounted<Event> {
 public:
  static hipEvent_t create(device::Device& device, unsigned flags);
  static Event* find(hipEvent_t handle);
  // Kills the handle and drops its reference.
  void destroy();

  hipEvent_t handle() const { return handle_; }
  device::Device& device() const { return device_; }
  unsigned flags() const { return flags_; }

  // Null until it is first recorded.
  Ref<Marker> marker() const {
    const std::scoped_lock lock(lock_);
    return marker_;
  }

  void setMarker(Ref<Marker> marker) {
    const std::scoped_lock lock(lock_);
    std::swap(marker_, marker);
  }

  // What a record of it must release, and so make visible to whoever waits.
  aql::Scope releaseScope() const {
    return (flags_ & hipEventDisableSystemFence) != 0 ? aql::Scope::None : aql::Scope::System;
  }

  bool query() const;
  void synchronize() const;

  // Set while its latest record was made in a capture.
  CapturePlace captured;

 private:
  Event(device::Device& device, unsigned flags) : device_(device), flags_(flags) {}

  device::Device& device_;
  const unsigned flags_;
  hipEvent_t handle_ = nullptr;
  mutable SpinLock lock_;
  Ref<Marker> marker_;
};

}  // namespace hipshot::stream
