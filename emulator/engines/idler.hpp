// What the scheduler's thread does between two rounds of turns: nothing, spin or sleep.
#pragma once

#include <cstdint>

#include "engines/queue.hpp"

namespace hipshot::emulator {

// A doorbell or a signal is a plain store that wakes nobody, so it has to be polled. The longer
// nothing has happened, the less often that is: the delay stays a small part of the time gone by.
class Idler {
 public:
  Idler(Events& events, bool isGpuSlow);

  // Also wakes the threads whose events fired in the round.
  void passTime(Activity activity, const Round& round);

 private:
  void sleepFor(uint64_t nanoseconds);

  Events& events_;
  const bool isGpuSlow_;
  uint64_t lastWork_;  // these two are nanoseconds of the system clock
  uint64_t lastSleep_;
};

}  // namespace hipshot::emulator
