#include "base/poller.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

#include "base/callback_threads.hpp"
#include "base/utility.hpp"

namespace hipshot {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

template <int64_t kShortestNap, int64_t kLongestNap>
class Poller {
 public:
  void add(std::function<bool()> isDone) {
    std::list<std::function<bool()>> added;
    added.push_back(std::move(isDone));
    const std::scoped_lock lock(mutex_);
    if (!isRunning_) runOnCallbackThread([this] { run(); });
    isRunning_ = true;
    incoming_.splice(incoming_.end(), added);
    if (kHurries) hasIncoming_.notify_one();
  }

 private:
  static constexpr bool kHurries = kShortestNap != kLongestNap;

  void run() {
    std::list<std::function<bool()>> checks;
    Clock::time_point lastChange = Clock::now();
    std::unique_lock lock(mutex_);
    while (!checks.empty() || !incoming_.empty()) {
      const Clock::duration nap = std::clamp<Clock::duration>(
          (Clock::now() - lastChange) / 8, microseconds(kShortestNap), microseconds(kLongestNap));
      const bool hasNew =
          hasIncoming_.wait_for(lock, nap, [this] { return kHurries && !incoming_.empty(); });
      checks.splice(checks.end(), incoming_);
      lock.unlock();
      const size_t finished = checks.remove_if([](const auto& isDone) { return isDone(); });
      if (hasNew || finished != 0) lastChange = Clock::now();
      lock.lock();
    }
    isRunning_ = false;
  }

  std::mutex mutex_;
  std::condition_variable hasIncoming_;
  std::list<std::function<bool()>> incoming_;
  bool isRunning_ = false;
};

}  // namespace

void pollUntil(std::function<bool()> isDone) {
  immortal<Poller<20, 20'000>>().add(std::move(isDone));
}

bool tidyUntil(std::function<bool()> isDone) noexcept {
  try {
    immortal<Poller<250'000, 250'000>>().add(std::move(isDone));
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace hipshot
