#pragma once

#include <optional>

#include "channel/backlog.hpp"
#include "channel/copy_engines.hpp"
#include "channel/staging_buffer.hpp"

namespace hipshot::channel {

// Eager work that runs outside its channel's own queue, between two markers: a grid on the
// cooperative queue, or a copy on an engine.
//
// Lifetime: the channel holds it until its end is reached.
class Detour final : public Backlog::Step {
 public:
  // `start` is null if there is nothing to wait for. The packets go to `queue`.
  Detour(Backlog& backlog, device::Queue& queue, Ref<Marker> start, Ref<Marker> end)
      : backlog_(backlog), queue_(queue), start_(std::move(start)), end_(std::move(end)) {
    if (start_) add(aql::barrier({}, start_->signal().handle()));
  }

  // The last packet will complete the end.
  void add(const aql::Packet& packet) { packets_.at(packetCount_++) = packet; }
  // The packets are then needed only if no engine takes the copy.
  void preferEngine(const work::Copy& copy) { copy_ = copy; }
  void keep(StagingBuffer source) { source_.emplace(std::move(source)); }

  Progress attempt() noexcept override;

 private:
  bool tryEngine() noexcept;

  std::array<aql::Packet, 3> packets_{};
  size_t packetCount_ = 0;
  Backlog& backlog_;
  device::Queue& queue_;
  const Ref<Marker> start_;
  const Ref<Marker> end_;
  std::optional<work::Copy> copy_;
  std::optional<StagingBuffer> source_;
  EngineCopy onEngine_;
};

}  // namespace hipshot::channel
