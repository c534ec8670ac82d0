#include "caller.hpp"

#include <pthread.h>

#include <ctime>

#include "pressure.hpp"
#include "threads.hpp"

namespace pressure {
namespace {

using namespace std::chrono_literals;

std::chrono::nanoseconds timeOn(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Caller::Caller(std::function<void()> round, uint64_t rounds)
    : limit_(rounds), result_(std::async(std::launch::async, [this, round = std::move(round)] {
        clockid_t clock = 0;
        pthread_getcpuclockid(pthread_self(), &clock);
        cpuClock_ = clock;
        thread_ = thisThread();
        thread_.notify_one();
        for (; done_ < limit_; ++done_) round();
      })) {
  thread_.wait(0);
}

bool Caller::hasFinished() const { return result_.wait_for(0s) == std::future_status::ready; }

// A thread that is held up sleeps, yields again and again, or spins.
void Caller::awaitStandstill(const std::function<bool()>& isEnough) const {
  constexpr int kLooksAsleep = 5;
  constexpr int kPreemptions = 20;
  constexpr auto kSpinning = 30ms;  // of the thread's own time, and far more than any round takes
  while (true) {
    const uint64_t round = done_;
    const auto cpuTimeBefore = timeOn(cpuClock_);
    const int64_t preemptionsBefore = ThreadState::of(thread_).preemptions;
    for (int looksAsleep = 0;;) {
      if (result_.wait_for(10ms) == std::future_status::ready || isEnough()) return;
      const ThreadState state = ThreadState::of(thread_);
      const auto cpuTime = timeOn(cpuClock_) - cpuTimeBefore;
      if (done_ != round) break;
      looksAsleep += state.isAsleep ? 1 : 0;
      if (looksAsleep > kLooksAsleep || state.preemptions - preemptionsBefore > kPreemptions ||
          cpuTime > kSpinning) {
        return;
      }
    }
  }
}

// Patience is renewed as long as rounds are completed.
void Caller::finish(std::string_view what) {
  do {
    const uint64_t round = done_;
    INFO("after " << round << " rounds");
    requireEventually(what, [&] { return hasFinished() || done_ != round; });
  } while (result_.wait_for(50ms) != std::future_status::ready);
  result_.get();
}

}  // namespace pressure
