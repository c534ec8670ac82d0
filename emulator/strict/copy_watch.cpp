#include "strict/copy_watch.hpp"

#include <algorithm>
#include <atomic>

namespace hipshot::emulator::strict {

CopyWatch::CopyWatch(Checker& checker, uint32_t gpu, uint32_t queue, uint32_t queueId)
    : checker_(checker),
      strand_(checker.ordering.addStrand(kNoGpu)),
      queueId_(queueId),
      nextPublished_{"the copy engine", gpu, queue},
      nextRun_(nextPublished_) {}

CopyWatch::~CopyWatch() {
  checker_.signals.setBlocked(queueId_, nullptr);
  while (!users_.empty()) dropOldestUser();
  checker_.ordering.removeStrand(strand_);
}

void CopyWatch::look(Signal signal) {
  checker_.signals.look(signal.handle, signal.value, std::atomic_ref(signal.value).load());
}

void CopyWatch::noteWait(Signal signal) {
  look(signal);
  const Condition isZero{Condition::Rule::AllZero, 1, {signal.handle}};
  checker_.signals.add(users_.emplace_back(Signals::User{nextPublished_, queueId_, isZero}));
}

// A wait belongs to the copy after it, and a completion to the one before.
void CopyWatch::noteCompletion(Signal signal) {
  look(signal);
  Site site = nextPublished_;
  site.packet -= std::min<uint64_t>(site.packet, 1);
  checker_.signals.add(users_.emplace_back(Signals::User{site, queueId_, {}, signal.handle}));
}

void CopyWatch::notePublished(uint64_t end) {
  end_ = end;
  published_.emplace_back(end, checker_.ordering.host());
}

void CopyWatch::reach(uint64_t position) {
  while (published_.front().first <= position) published_.pop_front();
  if (const auto host = std::move(published_.front().second)) knowledge().join(*host);
}

bool CopyWatch::tryToPass(Signal signal) {
  const Signals::User& waiter = users_.front();
  const int64_t value = std::atomic_ref(signal.value).load();
  checker_.signals.look(signal.handle, signal.value, value);
  checker_.signals.setBlocked(queueId_, value != 0 ? &waiter : nullptr);
  if (value != 0) {
    checker_.signals.checkForCycle(queueId_, withSignals_);
    return false;
  }
  withSignals_.renew();
  checker_.signals.pass(waiter, strand_);
  dropOldestUser();
  return true;
}

void CopyWatch::complete(Signal signal) {
  checker_.signals.look(signal.handle, signal.value, std::atomic_ref(signal.value).fetch_sub(1));
  checker_.signals.complete(users_.front(), strand_);
  dropOldestUser();
}

void CopyWatch::dropOldestUser() {
  checker_.signals.remove(users_.front());
  users_.pop_front();
}

void CopyWatch::beginCopy(AddressSpace& memory) {
  checker_.accesses.beginSlice(checker_.ordering.begin(strand_, nextRun_), memory);
  ++nextRun_.packet;
}

void CopyWatch::move(uint64_t destination, uint64_t source, uint64_t size) {
  checker_.accesses.observe(source, size, shader::Access::kRead);
  checker_.accesses.observe(destination, size, shader::Access::kWrite);
}

void CopyWatch::endCopy() {
  checker_.accesses.endSlice();
  checker_.ordering.release(strand_, HSA_FENCE_SCOPE_SYSTEM);
}

}  // namespace hipshot::emulator::strict
