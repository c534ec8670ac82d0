#include "engines/scheduler.hpp"

#include <immintrin.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

namespace hipshot::emulator {
namespace {

constexpr Turn kFullTurn{.packets = 1024, .instructions = 20'000};

// Times are in nanoseconds. A doorbell is a plain store that wakes nobody, so it has to be polled.
// Each poll takes a cache line from the host, hence the gap between them.
constexpr uint64_t kPollGap = 1'000;
constexpr uint64_t kSpinTime = 50'000;
constexpr uint64_t kShortestSleep = 20'000;
constexpr uint64_t kLongestSleep = 500'000;
// Long enough for the host to submit the work that should have waited for a held queue.
constexpr uint64_t kLongestHold = 200'000;

void spinUntil(uint64_t time) {
  while (nanosecondsNow() < time) _mm_pause();
}

// The thread inherits the mask, and so never runs the program's signal handlers.
template <class Function>
void startThreadWithoutSignals(Function function) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  std::thread(function).detach();
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

}  // namespace

Scheduler::Scheduler(System& system) : events_(system.events), isStrict_(system.options.strict) {
  if (system.options.seed) random_.emplace(*system.options.seed);
}

std::unique_lock<std::mutex> Scheduler::pause() {
  ++pausing_;
  std::unique_lock lock(mutex_);
  --pausing_;
  return lock;
}

void Scheduler::add(std::unique_ptr<Queue> queue) {
  if (!started_) startThreadWithoutSignals([this] { run(); });
  started_ = true;
  entries_.push_back({std::move(queue)});
}

Queue* Scheduler::find(uint32_t id) {
  const auto entry = std::ranges::find(entries_, id, [](Entry& each) { return each.queue->id(); });
  return entry == entries_.end() ? nullptr : entry->queue.get();
}

void Scheduler::remove(const Queue* queue) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.queue.get() == queue; });
}

void Scheduler::run() {
  pthread_setname_np(pthread_self(), "emulated-gpu");
  prctl(PR_SET_TIMERSLACK, 1);
  events_.deferWakeUps(true);
  uint64_t lastWork = nanosecondsNow();
  while (true) {
    while (pausing_ != 0) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    const Activity activity = random_ ? serveAtRandom(*random_) : serveInOrder();
    lock.unlock();
    events_.wakeWaiters();

    const uint64_t now = nanosecondsNow();
    if (activity >= Activity::Drained) lastWork = now;
    if (activity == Activity::Busy) continue;
    const uint64_t idleTime = now - lastWork;
    if (idleTime < kSpinTime) {
      if (activity != Activity::Polling) spinUntil(now + kPollGap);
      continue;
    }
    // A sleep, unlike a yield, gets the core back promptly from a host thread that spins on it.
    events_.deferWakeUps(false);
    std::this_thread::sleep_for(
        std::chrono::nanoseconds(std::clamp(idleTime / 8, kShortestSleep, kLongestSleep)));
    events_.deferWakeUps(true);
    // A kernel that polls may also be making progress, so it is slowed but never backed off.
    if (activity == Activity::Polling) lastWork = nanosecondsNow();
  }
}

Activity Scheduler::serveInOrder() {
  Activity activity = Activity::Idle;
  for (Entry& entry : entries_) activity = std::max(activity, entry.queue->takeTurn(kFullTurn));
  return activity;
}

// Queues come in random order, get turns of random length, and are now and then held back, so that
// work which lacks a dependency overtakes what it should have waited for. A hold costs as much as
// hundreds of small kernels, so holds grow rarer while a queue stays busy.
Activity Scheduler::serveAtRandom(std::mt19937_64& random) {
  if (isStrict_) {
    for (const Entry& entry : entries_) entry.queue->watch();
  }
  std::ranges::shuffle(entries_, random);
  const uint64_t now = nanosecondsNow();
  Activity activity = Activity::Idle;
  for (Entry& entry : entries_) {
    if (now < entry.heldUntil) continue;
    const Activity result =
        entry.queue->takeTurn({.packets = static_cast<unsigned>(1 + random() % 4),
                               .instructions = kFullTurn.instructions >> random() % 10});
    entry.busyTurns = result == Activity::Busy ? entry.busyTurns + 1 : 0;
    if (result == Activity::Idle || random() % (8 + entry.busyTurns / 8) == 0) {
      entry.heldUntil = now + random() % kLongestHold;
    }
    activity = std::max(activity, result);
  }
  return activity;
}

}  // namespace hipshot::emulator
