#include "stream/marker.hpp"

#include "stream/channel.hpp"

namespace hipshot::stream {
namespace {

// Signals that no marker owns, oldest first. The packet of one may still be pending.
class SignalPool {
 public:
  explicit SignalPool(device::Device& /*device*/) {}

  // A list of one. Its node goes back with it, so that giving it back cannot fail.
  std::list<aql::Signal> takeArmed() {
    std::list<aql::Signal> taken;
    std::unique_lock lock(lock_);
    if (!spare_.empty()) {
      // One that is pending goes last: a stalled stream must not hide the signals behind it.
      std::list<aql::Signal>& to = spare_.front().value() == 0 ? taken : spare_;
      to.splice(to.end(), spare_, spare_.begin());
    }
    lock.unlock();
    if (taken.empty()) taken.emplace_back(1);
    taken.front().arm();
    return taken;
  }

  void giveBack(std::list<aql::Signal>& taken) {
    const std::scoped_lock lock(lock_);
    spare_.splice(spare_.end(), taken);
  }

 private:
  SpinLock lock_;
  std::list<aql::Signal> spare_;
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

}  // namespace hipshot::stream
