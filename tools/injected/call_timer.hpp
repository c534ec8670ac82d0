// A library that is preloaded in front of either runtime, and times the calls that it passes on.

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <ctime>

namespace hipshot::tools::ab {

inline constexpr const char* kCallTimerLibrary = "libhipshot-call-timer.so";

// Names a file that starts with a Ledger. Each process that calls HIP appends its Tallies, most of
// which stay a hole in the file.
inline constexpr const char* kTalliesVariable = "HIPSHOT_CALL_TALLIES";

// A process's first call starts the runtime, so it is counted apart.
inline constexpr std::array kTimedCalls = std::to_array<const char*>({
    "first call (start-up)",
#define TIMED(index, symbol) #symbol,
#include "timed_calls.def"
#undef TIMED
});

// The clock of all processes.
inline uint64_t nanosecondsNow() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

// Each is mapped by itself, and so fills whole pages.
inline constexpr size_t kPageBytes = 4096;

struct alignas(kPageBytes) Ledger {
  // Only calls that lie between these two times are counted.
  uint64_t from;
  uint64_t until;
  uint64_t processes;  // that have taken a place for their tallies
};

// Calls by their length in nanoseconds. Each power of two is cut into 16 buckets.
struct Histogram {
  static constexpr unsigned kFineBits = 4;
  static constexpr unsigned kLongestBits = 42;  // over an hour

  static constexpr size_t bucketOf(uint64_t nanoseconds) {
    nanoseconds = std::min(nanoseconds, (uint64_t{1} << kLongestBits) - 1);
    const unsigned shift = std::bit_width(nanoseconds >> (kFineBits + 1));
    return (size_t{shift} << kFineBits) + (nanoseconds >> shift);
  }

  static constexpr uint64_t middleOf(size_t bucket) {
    const size_t shift = std::max<size_t>(bucket >> kFineBits, 1) - 1;
    return ((bucket - (shift << kFineBits)) << shift) + (uint64_t{1} << shift) / 2;
  }

  std::array<uint64_t, (kLongestBits - kFineBits + 1) << kFineBits> calls;
};

struct alignas(64) Tally {
  uint64_t calls;
  uint64_t nanoseconds;
};

struct alignas(kPageBytes) Tallies {
  int process;
  int rank;  // -1 if it has none
  std::array<Tally, kTimedCalls.size()> totals;
  std::array<Histogram, kTimedCalls.size()> histograms;
};

}  // namespace hipshot::tools::ab
