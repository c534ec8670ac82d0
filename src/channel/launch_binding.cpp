#include "channel/launch_binding.hpp"

#include "base/spares.hpp"
#include "base/utility.hpp"
#include "channel/event.hpp"
#include "channel/pump.hpp"

namespace hipshot::channel {

namespace {

constexpr uint32_t kFirstOwn = Commands::kFirstOwnSignal;

struct SpareSignalSets : SharedSpares<std::vector<aql::Signal>> {
  SpareSignalSets() : SharedSpares(0) {}
};

}  // namespace

LaunchBinding::LaunchBinding(hsa_signal_t done) : signals_{done, pump::wakeSignal()} {}

LaunchBinding::~LaunchBinding() {
  if (sharesSignals_) immortal<SpareSignalSets>().give(std::move(owned_));
}

void LaunchBinding::shareSignals() {
  auto& spares = immortal<SpareSignalSets>();
  sharesSignals_ = true;
  if (!owned_.empty()) return;
  if (std::optional<std::vector<aql::Signal>> spare = spares.take()) owned_ = std::move(*spare);
}

void LaunchBinding::bind(const Commands& commands, Timeline& timeline) {
  const size_t own = commands.signalCount - kFirstOwn;
  while (owned_.size() < own) owned_.emplace_back(1);
  while (signals_.size() < commands.signalCount) {
    signals_.push_back(owned_[signals_.size() - kFirstOwn].handle());
  }
  rearm(kFirstOwn, own);
  if (commands.subjects) engineCopies_.reserve(commands.subjects->engineCopies.size());
  for (const Commands::EventSignal& event : commands.events) {
    const auto* record = std::get_if<work::EventRecord>(&event.work->operation());
    events_.push_back(
        {record != nullptr ? makeRef<Marker>(timeline, record->event->markerKind()) : nullptr,
         event.batch, record != nullptr});
  }
}

// Events take effect in the order of their packets, at the time of the call.
void LaunchBinding::takeEvents(const Commands& commands) noexcept {
  for (size_t i = 0; i < events_.size(); ++i) {
    const work::Operation& operation = commands.events[i].work->operation();
    Ref<Marker>& marker = events_[i].marker;
    if (const auto* record = std::get_if<work::EventRecord>(&operation)) {
      record->event->setMarker(marker);
    } else {
      marker = std::get_if<work::EventWait>(&operation)->event->marker();
    }
    signals_[commands.events[i].number] = marker ? marker->signal().handle() : hsa_signal_t{};
  }
}

void LaunchBinding::markPublished(size_t from, size_t to) const noexcept {
  auto event = std::ranges::lower_bound(events_, from, {}, &BoundEvent::batch);
  for (; event != events_.end() && event->batch < to; ++event) {
    if (event->isRecord) event->marker->markPublished();
  }
}

void LaunchBinding::rearm(uint32_t first, uint32_t count) const noexcept {
  for (uint32_t number = first; number < first + count; ++number) owned_[number - kFirstOwn].arm();
}

void LaunchBinding::unbind() noexcept {
  engineCopies_.clear();
  if (events_.empty()) return;
  events_.clear();
  signals_.erase(signals_.begin() + kFirstOwn, signals_.end());  // Some are the events'.
}

size_t LaunchBinding::runAheadBytes() const {
  size_t bytes = owned_.size() * RunAhead::kSignalBytes;
  for (const BoundEvent& event : events_)
    bytes += event.isRecord ? event.marker->runAheadBytes() : 0;
  return bytes;
}

}  // namespace hipshot::channel
