#include "publication/pm4_publication.hpp"

#include <algorithm>

#include "device/queue_pool.hpp"
#include "publication/pm4_buffer.hpp"

namespace hipshot::publication {

using aql::Batch;
using channel::Commands;
using channel::LaunchesInFlight;

void Pm4Publication::outdate(size_t position) noexcept {
  if (position < entries_.size()) entries_[position].isCurrent = false;
}

void Pm4Publication::update(const Commands& commands, LaunchesInFlight& launches) {
  hasBuffers_ = false;
  launchesSinceUpdate_ = 0;
  launches.reclaim();
  launches.makeRoomFor(1);
  launches.retire(std::move(fused_));
  if (isAllOutdated_) startAfresh(launches);
  entries_.resize(commands.batches.size());

  const Batch* batch = commands.batches.first();
  for (Entry& entry : entries_) {
    if (!entry.isCurrent) entry.buffers.update(*batch, {programs_, commands.events, launches});
    entry.isCurrent = true;
    batch = batch->next();
  }
  // A launch in a backlog keeps the old ones.
  for (const Batch* old = standIn_.batches.first(); old != nullptr; old = old->next()) {
    replacedBytes_ += old->isShared() ? old->bytes() : 0;
  }
  standIn_.batches = {};
  standIn_.copyAllButBatchesOf(commands);
  if (pm4Totals().buffers == 0) return;
  formStandIns(commands);
  hasBuffers_ = true;
}

channel::Ticket Pm4Publication::launch(const Commands& commands,
                                       const channel::LaunchRequest& request,
                                       channel::Channel& channel, LaunchesInFlight& /*launches*/) {
  // A buffer has no timestamps for the learner, and to a profiler it is one opaque packet.
  if (!hasBuffers_ || request.keptSignals != nullptr) return channel.launch(commands, request);
  const channel::Channel::Pin pin(channel);
  if (aql::isProxy(*pin.ownQueue().handle)) return channel.launch(commands, request);

  constexpr uint64_t kLaunchesBeforeFusing = 16;
  if (launchesSinceUpdate_++ == kLaunchesBeforeFusing) fuseRuns();
  channel::LaunchRequest ofStandIn = request;
  ofStandIn.replacedBytes += replacedBytes_;
  const channel::Ticket end = channel.launch(standIn_, ofStandIn);
  replacedBytes_ = 0;
  return end;
}

Pm4Totals Pm4Publication::pm4Totals() const {
  Pm4Totals totals;
  for (const Entry& entry : entries_) {
    for (const Pm4Batch::Run& run : entry.buffers.runs()) {
      ++totals.buffers;
      totals.dispatches += run.packets;
      totals.words += run.words;
    }
  }
  return totals;
}

size_t Pm4Publication::bytes() const {
  size_t bytes = fused_ ? fused_.bytes() : 0;
  for (const Entry& entry : entries_) bytes += entry.buffers.bytes();
  for (const Batch* batch = standIn_.batches.first(); batch != nullptr; batch = batch->next()) {
    bytes += batch->bytes();
  }
  return bytes;
}

void Pm4Publication::startAfresh(LaunchesInFlight& launches) {
  for (Entry& entry : entries_) entry.buffers.retireBuffers(launches);
  entries_.clear();
  programs_ = {};
  isAllOutdated_ = false;
}

// Events, branches and host steps know batches by position, so there is one stand-in for each. A
// plain graph has none of those, and its short stand-ins are joined to take one doorbell.
void Pm4Publication::formStandIns(const Commands& commands) {
  constexpr size_t kMostJoinedPackets = 128;
  const size_t most = std::min<size_t>(kMostJoinedPackets, device::QueuePool::ringPackets() / 4);
  auto entry = entries_.begin();
  for (const Batch* batch = commands.batches.first(); batch != nullptr;) {
    size_t packets = 0;
    size_t patches = 0;
    const Batch* end = batch;
    for (auto ofEnd = entry; end != nullptr; end = end->next(), ++ofEnd) {
      const size_t more = ofEnd->buffers.standInPackets(*end);
      if (end != batch && (!commands.isPlain() || packets + more > most)) break;
      packets += more;
      patches += end->patches().size();
    }
    Batch& standIn = standIn_.batches.append(Batch::create(packets, patches));
    standIn.lane = batch->lane;
    standIn.endsStage = batch->endsStage;
    standIn.role = batch->role;
    standIn.subject = batch->subject;
    for (; batch != end; batch = batch->next()) entry++->buffers.appendStandIn(*batch, standIn);
  }
}

// Each run sets its own registers and ends in a wait and its release, so their words can simply
// follow each other.
void Pm4Publication::fuseRuns() noexcept try {
  const Batch& runs = *standIn_.batches.first();
  const Pm4Totals totals = pm4Totals();
  const bool signalsOnlyItsEnd = standIn_.isPlain() && runs.patches().size() == 1;
  if (!signalsOnlyItsEnd || runs.next() != nullptr || runs.packets().size() != totals.buffers ||
      totals.buffers == 1 || totals.words > pm4::kMostWordsInBuffer) {
    return;
  }
  aql::KernargSlabs::OwnedBlock buffer = allocateBuffer(totals.words, *standIn_.home);
  pm4::Word* next = wordsOf(buffer);
  for (const Entry& entry : entries_) {
    for (const Pm4Batch::Run& run : entry.buffers.runs()) {
      next = std::copy_n(wordsOf(run.buffer), run.words, next);
    }
  }
  const aql::Patch end = runs.patches().front();
  Ref<Batch> one = runs.clone();
  one->clear();
  one->append(pm4::startPacket(buffer.address(), totals.words, aql::Scope::System));
  one->patchLastPacket(end.word % aql::Packet::kWords, end.kind, end.operand);
  standIn_.batches.replace(*standIn_.batches.first(), std::move(one));
  fused_ = std::move(buffer);
} catch (const std::exception&) {
  return;  // Without the memory, the runs serve as they are.
}

}  // namespace hipshot::publication
