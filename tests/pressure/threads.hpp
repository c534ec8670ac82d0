// What the threads of this process are doing, as Linux counts it.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ostream>

namespace pressure {

pid_t thisThread();

struct ThreadState {
  static ThreadState of(pid_t thread);

  bool isAsleep = true;  // also one that has ended
  int64_t sleeps = 0;    // voluntary context switches
  int64_t preemptions = 0;
};

// How often the calling thread has called sched_yield.
int64_t yieldsOfThisThread();

// The rest leave out the calling thread and the emulator's.
int64_t otherThreads();
int64_t sleepsOfOtherThreads();

// What the other threads did while the calling one slept.
struct Activity {
  static constexpr int64_t kMilliseconds = 250;

  static Activity watch();

  // A thread that spins is never asleep, and one that polls is switched in again and again.
  int64_t spinning = 0;
  int64_t polling = 0;
  int64_t switches = 0;
};

std::ostream& operator<<(std::ostream& out, const Activity& activity);

}  // namespace pressure
