#include "threads.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <thread>

#include "perftests/this_process.hpp"

namespace pressure {
namespace {

thread_local int64_t yields = 0;

std::map<pid_t, ThreadState> statesOfOthers() {
  std::map<pid_t, ThreadState> states;
  for (const auto [id, playsGpu] : hipshot::perf::threadsOfProcess()) {
    if (!playsGpu && id != thisThread()) states[id] = ThreadState::of(id);
  }
  return states;
}

}  // namespace

pid_t thisThread() { return static_cast<pid_t>(syscall(SYS_gettid)); }

ThreadState ThreadState::of(pid_t thread) {
  ThreadState state;
  std::ifstream status("/proc/self/task/" + std::to_string(thread) + "/status");
  for (std::string word; status >> word;) {
    if (word == "State:" && status >> word) state.isAsleep = word == "S";
    if (word == "voluntary_ctxt_switches:") status >> state.sleeps;
    if (word == "nonvoluntary_ctxt_switches:") status >> state.preemptions;
  }
  return state;
}

int64_t yieldsOfThisThread() { return yields; }

int64_t otherThreads() { return std::ssize(statesOfOthers()); }

int64_t sleepsOfOtherThreads() {
  int64_t sleeps = 0;
  for (const auto& [id, state] : statesOfOthers()) sleeps += state.sleeps;
  return sleeps;
}

Activity Activity::watch() {
  // This lets a sleeper wake a few times a second, to look for a fault or a lost interrupt.
  constexpr int64_t kSwitchesOfSleeper = 2;
  auto before = statesOfOthers();
  std::this_thread::sleep_for(std::chrono::milliseconds(kMilliseconds));
  Activity activity;
  for (const auto& [id, now] : statesOfOthers()) {
    const ThreadState& then = before[id];
    const int64_t switches = now.sleeps - then.sleeps + now.preemptions - then.preemptions;
    activity.switches += switches;
    if (!now.isAsleep && now.sleeps == then.sleeps) {
      ++activity.spinning;
    } else if (switches > kSwitchesOfSleeper) {
      ++activity.polling;
    }
  }
  return activity;
}

std::ostream& operator<<(std::ostream& out, const Activity& activity) {
  return out << activity.spinning << " threads spin and " << activity.polling << " poll, with "
             << activity.switches << " context switches in " << Activity::kMilliseconds << " ms";
}

}  // namespace pressure

// The program's definition comes before the C library's.
int sched_yield() noexcept {
  ++pressure::yields;
  return static_cast<int>(syscall(SYS_sched_yield));
}
