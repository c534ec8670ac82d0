#include "channel/pump.hpp"

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "aql/signal.hpp"
#include "base/utility.hpp"
#include "channel/host_wait.hpp"

namespace hipshot::channel::pump {
namespace {

class Pump {
 public:
  void add(std::function<Progress()> job) {
    {
      const std::scoped_lock lock(mutex_);
      if (!started_) {
        std::thread([this] { run(); }).detach();
        started_ = true;
      }
      incoming_.push_back(std::move(job));
    }
    hasJobs_.notify_one();
  }

  void wake() { hsa_signal_subtract_screlease(wake_.handle(), 1); }
  hsa_signal_t wakeSignal() const { return wake_.handle(); }

 private:
  // A packet that wakes the pump can be stuck behind later work, so it looks this often anyway.
  static constexpr uint64_t kLooksPerSecond = 100;
  // It goes on looking for a while after its last job, when a new one costs no system call.
  static constexpr uint64_t kIdleLooks = 10;

  [[noreturn]] void run() {
    pthread_setname_np(pthread_self(), "hipshot-pump");
    std::list<std::function<Progress()>> jobs;
    for (uint64_t idleLooks = 0;;) {
      int64_t wakeUps = 0;  // Read before anything is looked at, so that none is missed.
      {
        std::unique_lock lock(mutex_);
        hasJobs_.wait(lock, [&] { return idleLooks < kIdleLooks || !incoming_.empty(); });
        wakeUps = wake_.value();
        jobs.splice(jobs.end(), incoming_);
      }
      idleLooks = jobs.empty() ? idleLooks + 1 : 0;
      bool polling = false;
      jobs.remove_if([&](const auto& job) {
        const Progress progress = job();
        polling |= progress == Progress::Polling;
        return progress == Progress::Done;
      });
      if (polling) {
        Backoff::nap();
      } else {
        hsa_signal_wait_scacquire(wake_.handle(), HSA_SIGNAL_CONDITION_NE, wakeUps, longestSleep_,
                                  HSA_WAIT_STATE_BLOCKED);
      }
    }
  }

  const aql::Signal wake_{INT64_MAX, aql::Signal::Kind::Interrupt};  // counts down
  const uint64_t longestSleep_ = systemTicksPerSecond() / kLooksPerSecond;
  std::mutex mutex_;
  std::condition_variable hasJobs_;
  std::list<std::function<Progress()>> incoming_;
  bool started_ = false;
};

}  // namespace

void add(std::function<Progress()> job) { immortal<Pump>().add(std::move(job)); }

void wake() { immortal<Pump>().wake(); }

hsa_signal_t wakeSignal() { return immortal<Pump>().wakeSignal(); }

}  // namespace hipshot::channel::pump
