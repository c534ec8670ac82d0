#include "engines/idler.hpp"

#include <immintrin.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace hipshot::emulator {
namespace {

// Times are in nanoseconds. Each poll takes a cache line from the host, hence the gap between them.
constexpr uint64_t kPollGap = 1'000;
constexpr uint64_t kSpinTime = 50'000;
constexpr uint64_t kShortestSleep = 20'000;
constexpr uint64_t kShortestSleepOfSlowGpu = 100'000;
constexpr uint64_t kLongestPromptSleep = 500'000;
constexpr uint64_t kLongestSleep = 10'000'000;

void spinUntil(uint64_t time) {
  while (nanosecondsNow() < time) _mm_pause();
}

uint64_t sleepAfterIdling(uint64_t idleTime) {
  return std::max(std::min(idleTime / 8, kLongestPromptSleep),
                  std::min(idleTime / 64, kLongestSleep));
}

// A kernel that polls may also be making progress, so it never waits long for its next spell.
uint64_t sleepAfterPolling(uint64_t idleTime) {
  return std::min(idleTime / 64, 2 * kLongestPromptSleep);
}

}  // namespace

Idler::Idler(Events& events, bool isGpuSlow)
    : events_(events), isGpuSlow_(isGpuSlow), lastWork_(nanosecondsNow()), lastSleep_(lastWork_) {
  events_.deferWakeUps(true);
}

void Idler::passTime(Activity activity, const Round& round) {
  events_.wakeWaiters();
  const uint64_t now = nanosecondsNow();
  if (activity >= Activity::Drained || round.kernelCalledHost) lastWork_ = now;
  if (activity == Activity::Busy) return;

  const uint64_t idleTime = now - lastWork_;
  const bool isPolling = activity == Activity::Polling;
  if (isPolling && now - std::max(lastWork_, lastSleep_) < kSpinTime) return;
  if (!isGpuSlow_ && idleTime < kSpinTime) return spinUntil(now + kPollGap);

  const uint64_t backedOff = isPolling ? sleepAfterPolling(idleTime) : sleepAfterIdling(idleTime);
  const uint64_t untilDue = round.earliestDue - std::min(round.earliestDue, now);
  // On a slow GPU no one is timing the answer, so work that is soon due is worth one whole sleep.
  const uint64_t wanted =
      untilDue <= kLongestPromptSleep ? untilDue : std::min(backedOff, untilDue);
  sleepFor(std::max(wanted, isGpuSlow_ ? kShortestSleepOfSlowGpu : kShortestSleep));
}

// A sleep, unlike a yield, gets the core back promptly from a host thread that spins on it.
void Idler::sleepFor(uint64_t nanoseconds) {
  events_.deferWakeUps(false);
  std::this_thread::sleep_for(std::chrono::nanoseconds(nanoseconds));
  events_.deferWakeUps(true);
  lastSleep_ = nanosecondsNow();
}

}  // namespace hipshot::emulator
