#include "publication/pm4_publication.hpp"

namespace hipshot::publication {

using channel::Commands;
using channel::LaunchesInFlight;

void Pm4Publication::outdate(size_t position) noexcept {
  if (position < entries_.size()) entries_[position].isCurrent = false;
}

void Pm4Publication::update(const Commands& commands, LaunchesInFlight& launches) {
  hasBuffers_ = false;
  launches.reclaim();
  if (isAllOutdated_) startAfresh(launches);
  entries_.resize(commands.batches.size());

  bool hasBuffers = false;
  const aql::Batch* batch = commands.batches.first();
  for (Entry& entry : entries_) {
    if (!entry.isCurrent) {
      Ref<aql::Batch> standIn =
          entry.translation.translate(*batch, {programs_, commands.events, launches});
      if (entry.standIn != nullptr) noteReplaced(*entry.standIn);
      entry.standIn = entry.standIn != nullptr
                          ? &standIn_.batches.replace(*entry.standIn, std::move(standIn))
                          : &standIn_.batches.append(std::move(standIn));
      entry.isCurrent = true;
    }
    hasBuffers |= !entry.translation.runs().empty();
    batch = batch->next();
  }
  standIn_.copyAllButBatchesOf(commands);
  hasBuffers_ = hasBuffers;
}

channel::Ticket Pm4Publication::launch(const Commands& commands,
                                       const channel::LaunchRequest& request,
                                       channel::Channel& channel, LaunchesInFlight& /*launches*/) {
  // A buffer has no timestamps for the learner, and to a profiler it is one opaque packet.
  if (!hasBuffers_ || request.keptSignals != nullptr) return channel.launch(commands, request);
  const channel::Channel::Pin pin(channel);
  if (aql::isProxy(*pin.ownQueue().handle)) return channel.launch(commands, request);

  channel::LaunchRequest ofStandIn = request;
  ofStandIn.replacedBytes += replacedBytes_;
  const channel::Ticket end = channel.launch(standIn_, ofStandIn);
  replacedBytes_ = 0;
  return end;
}

Pm4Totals Pm4Publication::pm4Totals() const {
  Pm4Totals totals;
  for (const Entry& entry : entries_) {
    for (const Pm4Batch::Run& run : entry.translation.runs()) {
      ++totals.buffers;
      totals.dispatches += run.packets;
      totals.words += run.words;
    }
  }
  return totals;
}

size_t Pm4Publication::bytes() const {
  size_t bytes = 0;
  for (const Entry& entry : entries_) {
    bytes += entry.translation.bytes() + (entry.standIn != nullptr ? entry.standIn->bytes() : 0);
  }
  return bytes;
}

void Pm4Publication::startAfresh(LaunchesInFlight& launches) {
  for (Entry& entry : entries_) entry.translation.retireBuffers(launches);
  for (const Entry& entry : entries_) {
    if (entry.standIn != nullptr) noteReplaced(*entry.standIn);
  }
  entries_.clear();
  standIn_ = {};
  programs_ = {};
  isAllOutdated_ = false;
}

// A launch in a backlog keeps the old one.
void Pm4Publication::noteReplaced(const aql::Batch& standIn) {
  if (standIn.isShared()) replacedBytes_ += standIn.bytes();
}

}  // namespace hipshot::publication
