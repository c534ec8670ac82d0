// The thread that publishes what callers could not. It runs no code of the program's, and leaves a
// job that cannot go on for its next pass, so no stream holds up another. Between passes it sleeps
// on an interrupt.

#pragma once

#include <hsa/hsa.h>

#include <atomic>
#include <cstdint>

#include "base/intrusive_list.hpp"

namespace hipshot::channel {

// The outcome of an attempt at something that must not wait.
enum class Progress : uint8_t {
  Done,
  Partial,  // It has come further, but more is left.
  Stalled,
};

namespace pump {

// Whoever makes a job worth another attempt wakes the pump. In case that packet is stuck behind
// later work, it also looks by itself: 4 ms after any progress, and then less often, down to twice
// a second.
class Job {
 public:
  virtual Progress attempt() noexcept = 0;
  // The pump holds a reference while it has the job.
  virtual void retainForPump() noexcept = 0;
  virtual void releaseForPump() noexcept = 0;

  // These are the pump's.
  std::atomic<bool> isAdded = false;
  Links<Job> amongJobs;

 protected:
  ~Job() = default;
};

// Starts the thread if need be. It must have succeeded before anything below is called.
void start();

// Repeats the job until it is done. One that the pump has already is attempted at least once more.
void add(Job& job) noexcept;

// Makes the pump attempt its jobs again.
void wake() noexcept;

// The same, as a packet's completion signal.
hsa_signal_t wakeSignal() noexcept;

}  // namespace pump
}  // namespace hipshot::channel
