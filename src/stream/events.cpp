#include "stream/events.hpp"

#include "channel/channel.hpp"
#include "channel/host_wait.hpp"

namespace hipshot::stream {

bool query(const channel::Event& event) {
  const channel::SharedEvent* shared = event.shared().get();
  const Ref<channel::Marker> latest = event.marker();
  return channel::observe((shared == nullptr || shared->hasReached(shared->latestRecord())) &&
                          (!latest || latest->isReached()));
}

void synchronize(const channel::Event& event) {
  if (const auto& shared = event.shared()) shared->waitFor(shared->latestRecord());
  if (const Ref<channel::Marker> latest = event.marker()) {
    channel::Channel::of(latest->timeline()).wait({.marker = latest}, event.isBlocking());
  }
}

}  // namespace hipshot::stream
