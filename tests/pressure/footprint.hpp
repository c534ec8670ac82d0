// What the runtime holds. The program stands between it and ROCr, to count signals and queues.

#pragma once

#include <cstdint>
#include <ostream>

namespace pressure {

inline constexpr int64_t kMiB = 1 << 20;

struct Footprint {
  static Footprint now();

  Footprint operator-(const Footprint& earlier) const;
  bool isWithin(const Footprint& limit) const;

  int64_t bytes = 0;  // resident, on the host and on the emulated GPUs
  int64_t signals = 0;
  int64_t queues = 0;  // hardware queues
};

std::ostream& operator<<(std::ostream& out, const Footprint& footprint);

// Checks that the growth since `before` falls to `allowed` without any further call of HIP's.
void checkReturnsTo(const Footprint& before, const Footprint& allowed);

// All that were ever put in the GPU's cooperative queue, which is zero if nobody has asked for it.
uint64_t packetsInCooperativeQueue();

}  // namespace pressure
