#include "channel/marker.hpp"

#include <deque>

#include "channel/channel.hpp"

namespace hipshot::channel {
namespace {

// Signals that no marker owns, oldest first. The packet of one may still be pending.
class SignalPool {
 public:
  explicit SignalPool(device::Device& /*device*/) {}

  aql::Signal takeArmed() {
    std::unique_lock lock(lock_);
    if (!spare_.empty()) {
      if (spare_.front().value() == 0) {
        aql::Signal oldest = std::move(spare_.front());
        spare_.pop_front();
        oldest.arm();
        return oldest;
      }
      // A stalled stream must not hide the signals behind it.
      spare_.push_back(std::move(spare_.front()));
      spare_.pop_front();
    }
    lock.unlock();
    return aql::Signal(1);
  }

  void giveBack(aql::Signal& signal) noexcept {
    const std::scoped_lock lock(lock_);
    try {
      spare_.push_back(std::move(signal));
    } catch (const std::bad_alloc&) {
      // It is destroyed with its marker, unless the GPU has yet to write to it.
      if (signal.value() != 0) signal.abandon();
    }
  }

 private:
  SpinLock lock_;
  std::deque<aql::Signal> spare_;
};

}  // namespace

Marker::Marker(Channel& channel)
    : channel_(channel), signal_(device::stateOf<SignalPool>(channel.device()).takeArmed()) {}

Marker::~Marker() {
  // Whoever is to publish it holds a reference until then, so this one's call has failed.
  if (!published_) hsa_signal_store_relaxed(signal(), 0);
  device::stateOf<SignalPool>(channel_.device()).giveBack(signal_);
}

// ROCr's conversion from GPU ticks drifts as it recalibrates, so the first answer is kept.
uint64_t Marker::nanoseconds() const {
  if (nanoseconds_.load() == 0) {
    hsa_amd_profiling_dispatch_time_t time{};
    check(hsa_amd_profiling_get_dispatch_time(channel_.device().agent, signal(), &time),
          "read a timestamp");
    uint64_t unset = 0;
    nanoseconds_.compare_exchange_strong(
        unset, static_cast<uint64_t>(time.end * 1e9L / systemTicksPerSecond()));
  }
  return nanoseconds_.load();
}

}  // namespace hipshot::channel
