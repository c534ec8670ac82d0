#pragma once

#include <cstdint>
#include <ctime>

namespace hipshot::emulator {

// The GPU's clock runs at 100 MHz.
inline constexpr uint64_t kNanosecondsPerTick = 10;

// The clock that ROCr calls the system clock.
inline uint64_t nanosecondsNow() {
  timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

}  // namespace hipshot::emulator
