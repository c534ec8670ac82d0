#pragma once

#include <vector>

#include "publication/pm4_batch.hpp"
#include "publication/publication.hpp"

namespace hipshot::publication {

// Keeps a graph's runs of dispatches as resident PM4 buffers. The host launches a stand-in for the
// commands, which has one packet for each run. The graph's own batches stay whole, and serve the
// launches that must be seen packet by packet.
//
// Runs are short, so that an edit copies little. A graph that is nothing but runs, and that has
// gone unedited for some launches, gets a copy of them all as one buffer, and so takes one packet.
class Pm4Publication final : public Publication {
 public:
  void outdate(size_t position) noexcept override;
  void outdateAll() noexcept override { isAllOutdated_ = true; }
  void update(const channel::Commands& commands, channel::LaunchesInFlight& launches) override;
  channel::Ticket launch(const channel::Commands& commands, const channel::LaunchRequest& request,
                         channel::Channel& channel, channel::LaunchesInFlight& launches) override;
  Pm4Totals pm4Totals() const override;
  size_t bytes() const override;

 private:
  struct Entry {
    Pm4Batch buffers;
    bool isCurrent = false;
  };

  void startAfresh(channel::LaunchesInFlight& launches);
  void formStandIns(const channel::Commands& commands);
  void fuseRuns() noexcept;

  bool hasBuffers_ = false;
  size_t replacedBytes_ = 0;  // as LaunchRequest has them
  channel::Commands standIn_;
  uint64_t launchesSinceUpdate_ = 0;
  aql::KernargSlabs::OwnedBlock fused_;

  bool isAllOutdated_ = false;
  std::vector<Entry> entries_;  // by position
  pm4::Programs programs_;
};

}  // namespace hipshot::publication
