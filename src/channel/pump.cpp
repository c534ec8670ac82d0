#include "channel/pump.hpp"

#include <algorithm>
#include <thread>

#include "aql/signal.hpp"
#include "base/fast_mutex.hpp"
#include "base/utility.hpp"

namespace hipshot::channel::pump {
namespace {

using std::chrono::milliseconds;
using Jobs = IntrusiveList<Job, &Job::amongJobs>;

// Set on the pump's own thread, which needs no system call to wake itself.
constinit thread_local bool* wantsAnotherPass = nullptr;

class Pump {
 public:
  Pump() {
    std::thread([this] { run(); }).detach();
  }

  void add(Job& job) noexcept {
    if (job.isAdded.load() || job.isAdded.exchange(true)) return;
    job.retainForPump();
    std::unique_lock lock(lock_);
    jobs_.insert(job);
    const bool wasDormant = std::exchange(isDormant_, false);
    lock.unlock();
    if (wasDormant) wake();
  }

  void wake() noexcept {
    if (wantsAnotherPass != nullptr) {
      *wantsAnotherPass = true;
    } else {
      hsa_signal_subtract_screlease(wake_.handle(), 1);
    }
  }

  hsa_signal_t wakeSignal() const { return wake_.handle(); }

 private:
  // Well within the time that a GPU takes for a full ring.
  static constexpr milliseconds kShortestSleep{4};
  static constexpr milliseconds kLongestSleep{500};
  static constexpr std::chrono::hours kDormantSleep{24};

  [[noreturn]] void run() {
    pthread_setname_np(pthread_self(), "hipshot-pump");
    bool again = false;
    wantsAnotherPass = &again;
    for (milliseconds sleep = kLongestSleep;;) {
      const int64_t wakeUps = wake_.value();  // It is read first, so that none is missed.
      if (attemptAll()) sleep = kShortestSleep;
      if (std::exchange(again, false)) continue;
      // It stays on its timer for a while after the last job, when a new one costs no system call.
      const bool isDormant = sleep == kLongestSleep && becomeDormant();
      wake_.sleepWhile(wakeUps, isDormant ? kDormantSleep : sleep);
      sleep = wake_.value() != wakeUps ? kShortestSleep : std::min(5 * sleep, kLongestSleep);
    }
  }

  // Returns whether any job has come further.
  bool attemptAll() {
    std::unique_lock lock(lock_);
    Jobs jobs = std::exchange(jobs_, {});
    lock.unlock();
    bool hasProgress = false;
    while (Job* job = jobs.first()) {
      jobs.remove(*job);
      job->isAdded = false;
      const Progress progress = job->attempt();
      hasProgress |= progress != Progress::Stalled;
      if (progress != Progress::Done) add(*job);
      job->releaseForPump();
    }
    return hasProgress;
  }

  bool becomeDormant() {
    const std::scoped_lock lock(lock_);
    return isDormant_ = jobs_.empty();
  }

  const aql::Signal wake_{INT64_MAX, aql::Signal::Kind::Interrupt};  // counts down
  FastMutex lock_;
  Jobs jobs_;
  bool isDormant_ = false;  // Only a wake-up ends its sleep.
};

constinit std::atomic<Pump*> started = nullptr;

}  // namespace

void start() { started.store(&immortal<Pump>(), std::memory_order_release); }

void add(Job& job) noexcept { started.load(std::memory_order_acquire)->add(job); }

void wake() noexcept { started.load(std::memory_order_acquire)->wake(); }

hsa_signal_t wakeSignal() noexcept { return started.load(std::memory_order_acquire)->wakeSignal(); }

}  // namespace hipshot::channel::pump
