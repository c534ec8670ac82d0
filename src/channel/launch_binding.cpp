#include "channel/launch_binding.hpp"

#include "channel/event.hpp"
#include "channel/pump.hpp"

namespace hipshot::channel {

constexpr size_t kQueues = device::QueuePool::kQueues;

LaunchBinding::LaunchBinding(const device::Device& home, hsa_signal_t done)
    : signals_{done, pump::wakeSignal()},
      queues_(device::all().size() * kQueues),
      firstLane_(home.ordinal * kQueues) {}

void LaunchBinding::bind(const Program& program, Channel& channel) {
  const size_t own = program.signalCount - Program::kFirstOwnSignal;
  dropMarkers();
  while (owned_.size() < own) owned_.emplace_back(1);
  if (std::exchange(hasEventSignals_, false)) signals_.resize(Program::kFirstOwnSignal);
  while (signals_.size() < program.signalCount) {
    signals_.push_back(owned_[signals_.size() - Program::kFirstOwnSignal].handle());
  }
  rearm(Program::kFirstOwnSignal, own);
  bindLanes(program.sideLaneDevices);
  for (const auto& [number, work] : program.events) {
    markers_.emplace_back();
    if (work->route().kind == work::Route::Kind::EventRecord)
      markers_.back() = makeRef<Marker>(channel);
  }
}

void LaunchBinding::rearm(uint32_t first, uint32_t count) const {
  if (count == 0) return;
  for (const aql::Signal& signal :
       std::span(owned_).subspan(first - Program::kFirstOwnSignal, count)) {
    signal.arm();
  }
}

// A lane's waits hold up its queue, so lanes go where they are in the way of the fewest streams.
// At home they stay in the stream's pool, and so keep its priority and its mask.
void LaunchBinding::bindLanes(device::DeviceSet devices) {
  for (device::Device& device : devices) {
    size_t lane = device.ordinal * kQueues;
    const bool isHome = lane == firstLane_;
    device::QueuePool& pool = isHome ? queues_[lane++]->pool : device.queues;
    pool.createAll();
    for (const uint8_t index : pool.quietestFirst()) {
      if (&pool[index] != queues_[firstLane_]) queues_[lane++] = &pool[index];
    }
  }
}

void LaunchBinding::announceMarkers(const Channel& channel) const {
  for (const Ref<Marker>& marker : markers_) {
    if (marker && &marker->channel() == &channel) marker->markPublished();
  }
}

// Events take effect in the order of their packets, at the time of the call.
void LaunchBinding::takeEvents(const Program& program) {
  hasEventSignals_ = true;
  for (size_t i = 0; i < markers_.size(); ++i) {
    const auto& [number, work] = program.events[i];
    if (markers_[i]) {
      std::get<work::EventRecord>(work->operation()).event->setMarker(markers_[i]);
    } else {
      markers_[i] = std::get<work::EventWait>(work->operation()).event->marker();
    }
    signals_[number] = markers_[i] ? markers_[i]->signal() : hsa_signal_t{};
  }
}

}  // namespace hipshot::channel
