#include "base/callback_threads.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "base/utility.hpp"

namespace hipshot {
namespace {

// Where the running task leaves the next one for its thread, if it has offered that.
struct Successor {
  bool isWanted = false;
  std::function<void()> task;
};
constinit thread_local Successor* successor = nullptr;

// Runs a task, and those that each hands its thread on to.
void runWithSuccessors(std::function<void()> task) {
  Successor next;
  successor = &next;
  for (; task; task = std::exchange(next, {}).task) task();
  successor = nullptr;
}

// Threads are added one at a time, each only when all the others are inside a task. A burst of
// short tasks therefore needs few.
class CallbackThreads {
 public:
  void post(std::function<void()>&& task) {
    const std::scoped_lock lock(mutex_);
    ensureIdleThread();
    tasks_.push_back(std::move(task));
    hasTasks_.notify_one();
  }

 private:
  static constexpr std::chrono::seconds kIdleLife{5};

  void ensureIdleThread() {
    if (idle_ != 0) return;
    std::thread([this] { serve(); }).detach();
    ++idle_;
  }

  void serve() {
    pthread_setname_np(pthread_self(), "hipshot-host");
    std::unique_lock lock(mutex_);
    while (hasTasks_.wait_for(lock, kIdleLife, [this] { return !tasks_.empty(); })) {
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      --idle_;
      try {
        if (!tasks_.empty()) ensureIdleThread();
      } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): this thread does them.
      }
      lock.unlock();
      runWithSuccessors(std::move(task));
      lock.lock();
      ++idle_;
    }
    --idle_;
  }

  std::mutex mutex_;
  std::condition_variable hasTasks_;
  std::deque<std::function<void()>> tasks_;
  size_t idle_ = 0;
};

}  // namespace

void runOnCallbackThread(std::function<void()>&& task) {
  if (successor != nullptr && std::exchange(successor->isWanted, false)) {
    successor->task = std::move(task);
  } else {
    immortal<CallbackThreads>().post(std::move(task));
  }
}

void offerThisThread() noexcept { successor->isWanted = true; }

bool isThisThreadOffered() noexcept { return successor->isWanted; }

}  // namespace hipshot
