#include "channel/event.hpp"

#include "base/handle_table.hpp"
#include "channel/channel.hpp"
#include "channel/host_wait.hpp"
#include "stream/shared_event.hpp"

namespace hipshot::channel {
namespace {

constinit HandleTable<Event, hipEvent_t, HandleKind::Event> handles;

}  // namespace

hipEvent_t Event::create(device::Device& device, unsigned flags,
                         std::shared_ptr<stream::SharedEvent> shared) {
  auto event = Ref<Event>::adopt(new Event(device, flags));
  event->shared_ = std::move(shared);
  event->handle_ = handles.insert(event.get());
  return event.leak()->handle_;
}

Event* Event::find(hipEvent_t handle) { return handles.find(handle); }

void Event::destroy() {
  handles.erase(handle_);
  release();
}

bool Event::query() const {
  if (shared_ && !shared_->query()) return false;
  const Ref<Marker> latest = marker();
  return observe(!latest || latest->isReached());
}

void Event::synchronize() const {
  if (shared_) shared_->synchronize();
  const Ref<Marker> latest = marker();
  if (!latest) return;
  latest->channel().waitUntil([&] { return latest->isReached(); },
                              (flags_ & hipEventBlockingSync) != 0);
}

}  // namespace hipshot::channel
