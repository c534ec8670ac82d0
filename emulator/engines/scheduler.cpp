#include "engines/scheduler.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>

#include "engines/idler.hpp"

namespace hipshot::emulator {
namespace {

constexpr Turn kFullTurn{.packets = 1024, .instructions = 20'000};

// In nanoseconds: long enough for the host to submit the work that should have waited for a held
// queue.
constexpr uint64_t kLongestHold = 200'000;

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

Scheduler::Scheduler(System& system) : system_(system) {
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
  Idler idler(system_.events, system_.options.slowMicroseconds != 0);
  while (true) {
    while (pausing_ != 0) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    const Activity activity = random_ ? serveAtRandom(*random_) : serveInOrder();
    lock.unlock();
    idler.passTime(activity, std::exchange(system_.round, {}));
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
  if (system_.checker) {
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
