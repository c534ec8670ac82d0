// A library that is preloaded in front of either runtime, and times the calls that it passes on.

#pragma once

#include <array>
#include <cstdint>

namespace hipshot::tools::ab {

inline constexpr const char* kCallTimerLibrary = "libhipshot-call-timer.so";

// Names a file that holds Tallies, to which every process of the run adds.
inline constexpr const char* kTalliesVariable = "HIPSHOT_CALL_TALLIES";

// A process's first call starts the runtime, so it is counted apart.
inline constexpr std::array kTimedCalls = std::to_array<const char*>({
    "first call (start-up)",
#define TIMED(index, symbol) #symbol,
#include "timed_calls.def"
#undef TIMED
});

struct alignas(64) Tally {
  uint64_t calls;
  uint64_t nanoseconds;
};

using Tallies = std::array<Tally, kTimedCalls.size()>;

}  // namespace hipshot::tools::ab
