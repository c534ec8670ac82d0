#pragma once

#include <span>
#include <vector>

#include "base/recycler.hpp"
#include "channel/launches_in_flight.hpp"
#include "pm4/encoder.hpp"

namespace hipshot::publication {

// One batch's runs of dispatches as PM4 buffers. In the batch's stand-in, one packet takes the
// place of each run.
//
// A group is a dispatch with an acquire, and those after it without one, which may run beside it.
// A buffer waits between its groups and at its end, and holds only whole groups. So it overlaps all
// that the packets do, and kernels that wait for each other fare no worse.
//
// Lifetime: buffers never change. Those that it replaces are retired to the launches.
class Pm4Batch {
 public:
  // What the batches of one graph share.
  struct Context {
    pm4::Programs& programs;
    std::span<const channel::Commands::EventSignal> events;
    channel::LaunchesInFlight& launches;
  };

  struct Run {
    uint32_t firstPacket = 0;
    uint32_t packets = 0;
    uint32_t words = 0;
    aql::Scope release = aql::Scope::None;
    aql::KernargSlabs::OwnedBlock buffer;
  };

  // Catches up with the batch. If only arguments and grids have changed, it patches a copy of each
  // buffer concerned. Earlier stand-ins must not be launched again, even if it throws.
  void update(const aql::Batch& batch, const Context& context) {
    if (!tryPatch(batch, context)) encode(batch, context);
  }
  void retireBuffers(channel::LaunchesInFlight& launches);

  // These take the batch of the last update. The stand-in has no more patches than that.
  size_t standInPackets(const aql::Batch& batch) const;
  void appendStandIn(const aql::Batch& batch, aql::Batch& to) const;

  std::span<const Run> runs() const { return runs_; }
  size_t bytes() const;

 private:
  void encode(const aql::Batch& batch, const Context& context);
  bool tryPatch(const aql::Batch& batch, const Context& context);

  std::vector<Run> runs_;
  Ref<aql::Batch> encoded_;         // a copy of the batch, as the buffers have it; null if none do
  GraphVector<pm4::Place> places_;  // by packet, in the buffer of its run
};

}  // namespace hipshot::publication
