#include "channel/marker.hpp"

#include "channel/pump.hpp"

namespace hipshot::channel {

bool Marker::isAwaitable() const noexcept {
  State state = state_.load();
  if (state == State::Unpublished) state_.compare_exchange_strong(state, State::Awaited);
  return (state == State::Published && timeline_->hasReached(heldUntil_)) || isReached();
}

void Marker::markPublished() noexcept {
  if (state_.exchange(State::Published) == State::Awaited) pump::wake();
}

// ROCr's conversion from GPU ticks drifts as it recalibrates, so the first answer is kept.
uint64_t Marker::nanoseconds() const {
  if (nanoseconds_.load() == 0) {
    hsa_amd_profiling_dispatch_time_t time{};
    check(hsa_amd_profiling_get_dispatch_time(timeline_->device().agent, signal_.handle(), &time),
          "read a timestamp");
    uint64_t unset = 0;
    nanoseconds_.compare_exchange_strong(
        unset, static_cast<uint64_t>(time.end * 1e9L / systemTicksPerSecond()));
  }
  return nanoseconds_.load();
}

}  // namespace hipshot::channel
