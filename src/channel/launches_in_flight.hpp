#pragma once

#include "channel/channel.hpp"

namespace hipshot::channel {

// The launches of one exec, which run one after another, and the blocks that they may still read
// although the exec has replaced them.
//
// Threading: its owner locks.
class LaunchesInFlight {
 public:
  using Block = aql::KernargSlabs::OwnedBlock;

  const Point& last() const { return last_; }
  // Of all launches so far, finished or not.
  uint64_t count() const { return count_; }

  void makeRoomFor(size_t blocks) { retired_.makeRoomFor(blocks); }
  // The block is freed after the launches so far. There must be room.
  void retire(Block block) noexcept {
    const size_t bytes = block ? block.bytes() : 0;
    if (block && last_.timeline) retired_.retire(std::move(block), last_.ticket, bytes);
  }

  // Asking the GPU takes a cache miss, so that is done once between launches.
  void reclaim() noexcept {
    if (std::exchange(reclaimedAt_, count_) != count_) freeFinished();
  }

  // The channel must be behind the last launch. It takes over the blocks if they are many, so that
  // they count as running ahead and go without another edit, or if their tickets mean nothing to
  // it.
  void prepareNext(Channel& channel) {
    if (retired_.empty() || (last_.isOn(channel) && retired_.bytes() <= kMostBytesKept)) return;
    freeFinished();
    if (retired_.empty()) return;
    auto handed = std::make_shared<RetireQueue<Block>>();
    channel.keepThroughNextLaunch(handed, retired_.bytes());
    std::swap(*handed, retired_);
  }

  void add(Channel& channel, Ticket launch) noexcept {
    last_.moveTo(channel, launch);
    ++count_;
  }

 private:
  static constexpr size_t kMostBytesKept = size_t{128} * 1024;

  void freeFinished() noexcept { retired_.reclaim(*last_.timeline, aql::KernargSlabs::Freer()); }

  Point last_;
  uint64_t count_ = 0;
  uint64_t reclaimedAt_ = 0;  // the count then
  RetireQueue<Block> retired_;
};

}  // namespace hipshot::channel
