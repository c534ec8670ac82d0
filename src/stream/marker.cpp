#include "stream/marker.hpp"

#include <deque>

#include "stream/channel.hpp"

namespace hipshot::stream {
namespace {

// Signals that no marker owns, oldest first. The packet of one may still be pending.
class SignalPool {
 public:
  explicit SignalPool(device::Device& /*device*/) {}

  aql::Signal takeArmed() {
    std::unique_lock lock(lock_);
    if (!spare_.empty()) {
      aql::Signal oldest = std::move(spare_.front());
      spare_.pop_front();
      if (oldest.value() == 0) {
        oldest.arm();
        return oldest;
      }
      spare_.push_back(std::move(oldest));  // A stalled stream must not hide the signals behind it.
    }
    lock.unlock();
    return aql::Signal(1);
  }

  void giveBack(aql::Signal signal) {
    const std::scoped_lock lock(lock_);
    spare_.push_back(std::move(signal));
  }

 private:
  SpinLock lock_;
  std::deque<aql::Signal> spare_;
};

}  // namespace

Marker::Marker(Channel& channel)
    : channel_(channel), signal_(device::stateOf<SignalPool>(channel.device()).takeArmed()) {}

Marker::~Marker() { device::stateOf<SignalPool>(channel_.device()).giveBack(std::move(signal_)); }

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

}  // namespace hipshot::stream
