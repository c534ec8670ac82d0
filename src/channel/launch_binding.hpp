#pragma once

#include <vector>

#include "aql/signal.hpp"
#include "channel/marker.hpp"
#include "channel/program.hpp"

namespace hipshot::channel {

// What a program's lanes, signals and events stand for in one launch. Each launch in flight has its
// own, because a signal must stay zero until every packet that waits for it has looked.
class LaunchBinding {
 public:
  // Until bind(), it serves programs of one lane and no signals of their own.
  LaunchBinding(const device::Device& home, hsa_signal_t done);
  void bindFirstLane(device::Queue& queue) { queues_[firstLane_] = &queue; }

  // The launch that used it before must have finished.
  void bind(const Program& program, Channel& channel);
  // Records the program's events. Nothing may fail after it, or they would never be reached.
  void takeEvents(const Program& program);
  // Once the launch is all in its rings.
  void announceMarkers(const Channel& channel) const;
  // No packet in flight may refer to these signals, and none is an event's.
  void rearm(uint32_t first, uint32_t count) const;
  void dropMarkers() { markers_.clear(); }

  const hsa_signal_t* signals() const { return signals_.data(); }
  device::Queue& queueOf(aql::Lane lane) const {
    return *queues_[lane.device * device::QueuePool::kQueues + lane.index];
  }
  // By the program's events. Null for a wait whose event has never been recorded.
  const std::vector<Ref<Marker>>& markers() const { return markers_; }

  uint64_t freeAt = 0;  // the launch's ticket
  // Of the launch at the front of the backlog; zero before its first attempt.
  mutable size_t passedBatches = 0;

 private:
  void bindLanes(device::DeviceSet devices);

  std::vector<hsa_signal_t> signals_;  // by number
  std::vector<device::Queue*> queues_;
  const size_t firstLane_;
  std::vector<aql::Signal> owned_;
  bool hasEventSignals_ = false;  // in place of some owned ones
  std::vector<Ref<Marker>> markers_;
};

}  // namespace hipshot::channel
