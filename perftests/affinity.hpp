// Keeps the emulated GPU out of the host's times.

#pragma once

#include <sched.h>
#include <unistd.h>

#include <span>
#include <vector>

#include "this_process.hpp"

namespace hipshot::perf {

inline void confine(pid_t thread, std::span<const int> cores) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int core : cores) CPU_SET(core, &set);
  sched_setaffinity(thread, sizeof set, &set);
}

// Stock spins while it waits, and is many times slower when the emulator's thread shares its core.
// This puts that thread on the last core and keeps the calling thread off it. The runtime's own
// threads stay off the first core, which leaves the caller one to itself even when there are two.
// Call it once a queue exists. It does nothing on a real GPU or a single core.
inline void separateFromEmulator() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  pid_t emulator = 0;
  const std::vector<Thread> threads = threadsOfProcess();
  for (const Thread& thread : threads) {
    if (thread.playsGpu) emulator = thread.id;
  }
  if (emulator == 0 || cores.size() < 2) return;

  const std::span all(cores);
  for (const Thread& thread : threads) confine(thread.id, all.subspan(1));
  confine(emulator, all.last(1));
  confine(0, all.first(all.size() - 1));
}

}  // namespace hipshot::perf
