#include "channel/event.hpp"

#include "base/handle_table.hpp"

namespace hipshot::channel {
namespace {

constinit HandleTable<Event, hipEvent_t, HandleKind::Event> handles;

}  // namespace

hipEvent_t Event::create(device::Device& device, unsigned flags,
                         std::shared_ptr<SharedEvent> shared) {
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

}  // namespace hipshot::channel
