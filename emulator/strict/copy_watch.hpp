// Tells the checker what one queue of a copy engine does.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include "strict/checker.hpp"
#include "strict/patience.hpp"

namespace hipshot::emulator::strict {

// The engine runs its commands in order and has no cache: it reads what has been released to the
// system, and what it writes is released at once. Positions are bytes of the queue's ring.
class CopyWatch {
 public:
  // A signal that a command refers to.
  struct Signal {
    uint64_t handle;
    int64_t& value;
  };

  // `queue` is the queue's number on its GPU, and `queueId` is unique in the process.
  CopyWatch(Checker& checker, uint32_t gpu, uint32_t queue, uint32_t queueId);
  CopyWatch(const CopyWatch&) = delete;
  CopyWatch& operator=(const CopyWatch&) = delete;
  ~CopyWatch();

  // What is published, in the order of the ring: each command of interest, and then their end.
  void noteCopy() { ++nextPublished_.packet; }
  void noteWait(Signal signal);
  void noteCompletion(Signal signal);
  void notePublished(uint64_t end);
  uint64_t end() const { return end_; }

  // The command at `position` is next.
  void reach(uint64_t position);

  // These two take the signals' commands in the order noted. The first is false while it must wait.
  bool tryToPass(Signal signal);
  void complete(Signal signal);
  // The same for other memory. Whoever ends such a wait has told the host, or is the host.
  void passWait() { knowledge().join(*checker_.ordering.host()); }
  void tellHost() { checker_.ordering.tellHost(strand_); }

  void beginCopy(AddressSpace& memory);
  void move(uint64_t destination, uint64_t source, uint64_t size);
  void endCopy();

 private:
  Knowledge& knowledge() { return checker_.ordering.knowledgeOf(strand_); }
  void look(Signal signal);
  void dropOldestUser();

  Checker& checker_;
  const unsigned strand_;
  const uint32_t queueId_;
  Site nextPublished_;  // these two count copies
  Site nextRun_;
  uint64_t end_ = 0;
  std::deque<std::pair<uint64_t, std::shared_ptr<const Knowledge>>> published_;  // by their ends
  std::deque<Signals::User> users_;  // waits and completions that are yet to run
  Patience withSignals_;
};

}  // namespace hipshot::emulator::strict
