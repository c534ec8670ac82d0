#pragma once

#include <vector>

#include "aql/signal.hpp"
#include "channel/commands.hpp"
#include "channel/copy_engines.hpp"
#include "channel/marker.hpp"

namespace hipshot::channel {

// What a graph's signals and events stand for in one launch. Each launch in flight has its own,
// because a signal must stay zero until every packet that waits for it has looked.
class LaunchBinding : public RefCounted<LaunchBinding> {
 public:
  // Until bind(), it serves plain graphs.
  explicit LaunchBinding(hsa_signal_t done);
  ~LaunchBinding();

  // For one that may be held beyond its launch, and so not come back to its channel. It starts with
  // the signals of an earlier such binding, and leaves its own to a later one.
  void shareSignals();

  // For a launch that comes next on the timeline.
  void bind(const Commands& commands, Timeline& timeline);
  // Records the graph's events. Nothing may fail after it, or they would never be reached.
  void takeEvents(const Commands& commands) noexcept;
  // The batches from one position up to another are in their rings.
  void announceRecords(size_t from, size_t to) const noexcept {
    if (!events_.empty()) markPublished(from, to);
  }
  // No packet in flight may refer to these signals, and none is an event's.
  void rearm(uint32_t first, uint32_t count) const noexcept;
  void keep(EngineCopy copy) noexcept { engineCopies_.push_back(std::move(copy)); }
  // The launch has finished, or has not begun.
  void unbind() noexcept;

  size_t runAheadBytes() const;
  const hsa_signal_t* signals() const { return signals_.data(); }
  // Of a signal that is no event's.
  bool isCompleted(uint32_t number) const {
    return owned_[number - Commands::kFirstOwnSignal].value() == 0;
  }
  // By the graph's events. Null for a wait whose event has never been recorded.
  const Marker* markerOf(size_t event) const { return events_[event].marker.get(); }

 private:
  struct BoundEvent {
    Ref<Marker> marker;
    uint32_t batch;
    bool isRecord;
  };

  void markPublished(size_t from, size_t to) const noexcept;

  std::vector<hsa_signal_t> signals_;  // by number
  std::vector<aql::Signal> owned_;
  std::vector<BoundEvent> events_;
  std::vector<EngineCopy> engineCopies_;  // has room for all
  bool sharesSignals_ = false;
};

}  // namespace hipshot::channel
