// A second thread of the program, for calls that may wait, so that the case can watch them and then
// let the GPU go on.

#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <string_view>

namespace pressure {

class Caller {
 public:
  // Calls `round` that many times. It reports a failure by throwing, and finish() passes that on.
  explicit Caller(std::function<void()> round, uint64_t rounds = 1);
  ~Caller() { limitTo(0); }

  uint64_t roundsDone() const { return done_; }
  bool hasFinished() const;

  // Returns once the thread has finished, or stays in one round, or `isEnough` says so. A thread
  // that is merely starved is not taken for one that is held up.
  void awaitStandstill(const std::function<bool()>& isEnough = [] { return false; }) const;

  // No round begins once that many are done.
  void limitTo(uint64_t rounds) { limit_ = rounds; }

  // Fails the case, saying what it waited for, unless the remaining rounds are completed.
  void finish(std::string_view what);

 private:
  std::atomic<uint64_t> limit_;
  std::atomic<uint64_t> done_ = 0;
  std::atomic<pid_t> thread_ = 0;
  std::atomic<clockid_t> cpuClock_ = 0;
  std::future<void> result_;  // last, since its thread uses the others
};

}  // namespace pressure
