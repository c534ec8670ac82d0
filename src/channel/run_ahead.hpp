// The limit on how far the host may run ahead of the GPUs.

#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace hipshot::channel {

// What one channel's unfinished work keeps alive: arguments, backlog, staged data and signals, all
// counted in bytes.
//
// The limit is for the process, but only a channel that is itself far ahead has to wait. Its
// largest single charge does not count towards that, so a launch of any size is never far ahead.
//
// Threading: its channel's lock guards charges and refunds. Any thread may ask it.
class RunAhead {
 public:
  static constexpr size_t kDefaultLimit = size_t{128} << 20;
  // This weight holds the default limit to 50,000 signals.
  static constexpr size_t kSignalBytes = kDefaultLimit / 50'000;
  // The driver has only 4,096 events for the signals that interrupt.
  static constexpr size_t kInterruptSignalBytes = 32 * kSignalBytes;

  struct Budget {
    // HIPSHOT_RUN_AHEAD_KIB sets its limit.
    static Budget& ofProcess();

    const size_t limit;
    std::atomic<size_t> used = 0;  // Each channel's part may lag by a little.
  };

  explicit RunAhead(Budget& budget = Budget::ofProcess()) : budget_(budget), limit_(budget.limit) {}
  RunAhead(const RunAhead&) = delete;
  RunAhead& operator=(const RunAhead&) = delete;
  ~RunAhead() { report(0); }

  void charge(size_t bytes) noexcept {
    largest_ = std::max(largest_, bytes);
    update(bytes_ + bytes);
  }

  void refund(size_t bytes) noexcept {
    if (bytes == bytes_) largest_ = 0;
    update(bytes_ - bytes);
  }

  // Needs the lock.
  size_t bytes() const { return bytes_; }

  // The last eighth of the limit is left to the channels that are not far ahead.
  bool mustWait() const {
    return isFarAhead_.load(std::memory_order_relaxed) &&
           budget_.used.load(std::memory_order_relaxed) >= limit_ - limit_ / 8;
  }

 private:
  // By default 2 MiB, which is about what stock lets any one stream have.
  static constexpr size_t kFarAheadShare = 64;
  // Smaller changes spare the cache line that all threads share.
  static constexpr size_t kReportedShare = 2048;

  void update(size_t bytes) noexcept {
    bytes_ = bytes;
    isFarAhead_.store(bytes > largest_ + limit_ / kFarAheadShare, std::memory_order_relaxed);
    const size_t change = std::max(bytes, reported_) - std::min(bytes, reported_);
    if (change > limit_ / kReportedShare) report(bytes);
  }

  void report(size_t bytes) noexcept {
    if (bytes != reported_) budget_.used.fetch_add(bytes - reported_, std::memory_order_relaxed);
    reported_ = bytes;
  }

  Budget& budget_;
  const size_t limit_;
  size_t bytes_ = 0;
  size_t largest_ = 0;   // of the charges since there were none
  size_t reported_ = 0;  // its part of the budget
  std::atomic<bool> isFarAhead_ = false;
};

}  // namespace hipshot::channel
