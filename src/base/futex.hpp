// Sleeping on a word, with a time limit, which std::atomic::wait lacks. The word may lie in memory
// that processes share.

#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>

namespace hipshot::futex {

// Returns once the word is not `value`, after a wake, or at the limit.
inline void sleepWhile(const std::atomic<uint32_t>& word, uint32_t value,
                       std::chrono::nanoseconds limit) {
  constexpr long kPerSecond = 1'000'000'000;
  const timespec time = {limit.count() / kPerSecond, limit.count() % kPerSecond};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &time);
}

inline void wake(const std::atomic<uint32_t>& word, int sleepers = INT_MAX) {
  syscall(SYS_futex, &word, FUTEX_WAKE, sleepers);
}

}  // namespace hipshot::futex
