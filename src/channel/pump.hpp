// The thread that publishes what callers could not, and releases what the GPU has finished with.
// It never runs a program's code and never waits for any one job, so no stream holds up another.

#pragma once

#include <hsa/hsa.h>

#include <cstdint>
#include <functional>

namespace hipshot::channel {

// The outcome of an attempt at something that must not wait.
enum class Progress : uint8_t {
  Done,
  Polling,   // try again shortly
  Sleeping,  // the pump will be woken when it is worth trying again
};

namespace pump {

// Repeats `job` until it is done. The first try is at the next wake-up, or within 10 ms.
void add(std::function<Progress()> job);

// Makes the pump try its jobs again.
void wake();

// The same, as a packet's completion signal.
hsa_signal_t wakeSignal();

}  // namespace pump
}  // namespace hipshot::channel
