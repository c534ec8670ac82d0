// The one thread that plays every engine of every GPU, by giving their queues turns.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <vector>

#include "engines/queue.hpp"

namespace hipshot::emulator {

// Lifetime: never destroyed once it has had a queue, since its thread runs until the process ends.
class Scheduler {
 public:
  explicit Scheduler(System& system);

  // Holds all queues between turns. That is the lock which guards the GPUs, their queues and the
  // counters: once memory is unmapped under it, no engine touches that memory again.
  [[nodiscard]] std::unique_lock<std::mutex> pause();

  // These need the lock.
  void add(std::unique_ptr<Queue> queue);
  Queue* find(uint32_t id);
  void remove(const Queue* queue);

 private:
  struct Entry {
    std::unique_ptr<Queue> queue;
    // Only with a seed.
    uint64_t heldUntil = 0;  // nanoseconds
    uint64_t busyTurns = 0;  // in a row
  };

  [[noreturn]] void run();
  Activity serveInOrder();
  Activity serveAtRandom(std::mt19937_64& random);

  System& system_;
  std::mutex mutex_;
  std::atomic<unsigned> pausing_ = 0;  // threads that want the lock, which is not fair by itself
  std::vector<Entry> entries_;
  std::optional<std::mt19937_64> random_;
  bool started_ = false;
};

}  // namespace hipshot::emulator
