#include "channel/timestamps.hpp"

#include "device/device.hpp"

namespace hipshot::channel {
namespace {

using trace::Activity;

uint64_t nanosecondsOf(uint64_t systemTicks) {
  static const long double perTick = 1e9L / systemTicksPerSecond();
  return static_cast<uint64_t>(systemTicks * perTick);
}

// ROCr takes a lock for each conversion, and its answers shift whenever it compares the clocks
// again. So it is asked once for each stretch of time, within which the nominal rate is good to a
// microsecond.
class GpuClock {
 public:
  explicit GpuClock(device::Device& device)
      : agent_(device.agent),
        nanosecondsPerTick_(1e9 / static_cast<double>(agentInfo<uint64_t>(
                                      agent_, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY))) {}

  void convert(Activity& activity) {
    constexpr int64_t kStretchNanoseconds = 10'000'000;
    if (anchorTick_ == 0 || std::abs(between(anchorTick_, activity.begin)) > kStretchNanoseconds) {
      uint64_t systemTick = 0;
      check(hsa_amd_profiling_convert_tick_to_system_domain(agent_, activity.begin, &systemTick),
            "convert a timestamp");
      anchorTick_ = activity.begin;
      anchor_ = nanosecondsOf(systemTick);
    }
    activity.end = anchor_ + between(anchorTick_, std::max(activity.begin, activity.end));
    activity.begin = anchor_ + between(anchorTick_, activity.begin);
  }

 private:
  int64_t between(uint64_t fromTick, uint64_t toTick) const {
    const auto ticks = static_cast<int64_t>(toTick - fromTick);
    return static_cast<int64_t>(static_cast<double>(ticks) * nanosecondsPerTick_);
  }

  const hsa_agent_t agent_;
  const double nanosecondsPerTick_;
  uint64_t anchorTick_ = 0;
  uint64_t anchor_ = 0;
};

}  // namespace

// A signal serves many times, and has room for both kinds of times. The later ones are this copy's.
void readCopyTimes(hsa_signal_t signal, Activity& activity) {
  readTicks(signal, activity);
  hsa_amd_profiling_async_copy_time_t ofEngine{};
  if (hsa_amd_profiling_get_async_copy_time(signal, &ofEngine) != HSA_STATUS_SUCCESS) return;
  hsa_amd_profiling_dispatch_time_t ofPacket{};
  if (activity.end != 0) {
    hsa_amd_profiling_get_dispatch_time(device::at(activity.device).agent, signal, &ofPacket);
  }
  if (ofPacket.end >= ofEngine.end) return;
  activity.begin = nanosecondsOf(ofEngine.start);
  activity.end = nanosecondsOf(ofEngine.end);
  activity.queue = Activity::kCopyEngine;
}

void convertTicks(std::span<Activity> activities) {
  GpuClock* clock = nullptr;
  int device = -1;
  for (Activity& activity : activities) {
    if (activity.queue == Activity::kCopyEngine) continue;
    if (std::exchange(device, activity.device) != activity.device) {
      clock = &device::stateOf<GpuClock>(device::at(device));
    }
    clock->convert(activity);
  }
}

void timeCopyEngines() {
  [[maybe_unused]] static const bool areTimed = [] {
    check(hsa_amd_profiling_async_copy_enable(true), "turn the copy engines' timestamps on");
    return true;
  }();
}

}  // namespace hipshot::channel
