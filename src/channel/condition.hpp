#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/fast_mutex.hpp"
#include "base/intrusive_list.hpp"
#include "base/ref.hpp"
#include "channel/timeline.hpp"

namespace hipshot::channel {

// The word that decides a conditional node. Kernels write it, and the host or a GPU reads it, so it
// lies in coherent host memory.
//
// Lifetime: the word serves another condition only once `lastLaunch` has been reached.
class Condition : public RefCounted<Condition> {
 public:
  Condition(uint32_t initial, bool isAssignedAtLaunch);
  ~Condition();

  // The word's address, under a count of its uses that tells a stale handle from a live one.
  uint64_t handle() const;
  uint32_t* word() const { return cell_.word; }
  uint32_t value() const { return std::atomic_ref(*cell_.word).load(std::memory_order_acquire); }

  const std::optional<uint32_t> launchValue;

  // Clones and execs of one graph have the same handles in their kernels' arguments. So whoever
  // launches holds the lock, and runs after the last launch.
  FastMutex lock;
  Point lastLaunch;

 private:
  struct Cell {
    uint32_t* word;
    uint16_t uses;
    Point freeAt;
    Links<Cell> links;
  };
  class Cells;

  Cell& cell_;
};

}  // namespace hipshot::channel
