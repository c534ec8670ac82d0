// Tells the checker what one queue of a copy engine does.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include "strict/checker.hpp"

namespace hipshot::emulator::strict {

// The engine runs its commands in order and has no cache: it reads what has been released to the
// system, and what it writes is released at once. Positions are bytes of the queue's ring.
class CopyWatch {
 public:
  CopyWatch(Checker& checker, uint32_t gpu, uint32_t queue)
      : checker_(checker),
        strand_(checker.ordering.addStrand(kNoGpu)),
        site_{"the copy engine", gpu, queue} {}
  CopyWatch(const CopyWatch&) = delete;
  CopyWatch& operator=(const CopyWatch&) = delete;
  ~CopyWatch() { checker_.ordering.removeStrand(strand_); }

  // Commands up to `end` are in the ring.
  void notePublished(uint64_t end) {
    if (end > std::exchange(end_, end)) published_.emplace_back(end, checker_.ordering.host());
  }
  uint64_t end() const { return end_; }

  // The command at `position` is next.
  void reach(uint64_t position) {
    while (published_.front().first <= position) published_.pop_front();
    if (const auto host = std::move(published_.front().second)) knowledge().join(*host);
  }

  // Whoever ended the wait has told the host, or is the host.
  void passWait() { knowledge().join(*checker_.ordering.host()); }
  void signal() { checker_.ordering.tellHost(strand_); }

  void beginCopy(AddressSpace& memory) {
    checker_.accesses.beginSlice(checker_.ordering.begin(strand_, site_), memory);
    ++site_.packet;
  }
  void move(uint64_t destination, uint64_t source, uint64_t size) {
    checker_.accesses.observe(source, size, shader::Access::kRead);
    checker_.accesses.observe(destination, size, shader::Access::kWrite);
  }
  void endCopy() {
    checker_.accesses.endSlice();
    checker_.ordering.release(strand_, HSA_FENCE_SCOPE_SYSTEM);
  }

 private:
  Knowledge& knowledge() { return checker_.ordering.knowledgeOf(strand_); }

  Checker& checker_;
  const unsigned strand_;
  Site site_;
  uint64_t end_ = 0;
  std::deque<std::pair<uint64_t, std::shared_ptr<const Knowledge>>> published_;  // by their ends
};

}  // namespace hipshot::emulator::strict
