#include "stream/event.hpp"

#include "base/handle_table.hpp"
#include "stream/channel.hpp"
#include "stream/host_wait.hpp"

namespace hipshot::stream {
namespace {

constinit HandleTable<Event, hipEvent_t, HandleKind::Event> handles;

}  // namespace

hipEvent_t Event::create(device::Device& device, unsigned flags) {
  auto event = Ref<Event>::adopt(new Event(device, flags));
  event->handle_ = handles.insert(event.get());
  return event.leak()->handle_;
}

Event* Event::find(hipEvent_t handle) { return handles.find(handle); }

void Event::destroy() {
  handles.erase(handle_);
  release();
}

bool Event::query() const {
  const Ref<Marker> latest = marker();
  return observe(!latest || latest->isReached());
}

void Event::synchronize() const {
  const Ref<Marker> latest = marker();
  if (!latest) return;
  latest->channel().waitUntil([&] { return latest->isReached(); },
                              (flags_ & hipEventBlockingSync) != 0);
}

}  // namespace hipshot::stream
