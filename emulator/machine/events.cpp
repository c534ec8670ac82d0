#include "machine/events.hpp"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

namespace hipshot::emulator {
namespace {

// ROCr 6.4's event thread can loop on waits that return at once, starving whatever shares its core.
void yieldIfLooping(bool returnedAtOnce) {
  constexpr unsigned kPatience = 16;
  static thread_local unsigned streak = 0;
  streak = returnedAtOnce ? streak + 1 : 0;
  if (streak > kPatience) std::this_thread::yield();
}

// The age that the waiter saw last. Headers older than Linux 6.5 have no name for it.
uint64_t& seenAgeOf(kfd_event_data& record) { return *reinterpret_cast<uint64_t*>(&record); }

}  // namespace

Events::Event* Events::find(uint32_t id) {
  return id < events_.size() && events_[id].type ? &events_[id] : nullptr;
}

int Events::create(kfd_ioctl_create_event_args& arguments) {
  const std::lock_guard lock(mutex_);
  if (freeIds_.empty()) {
    if (events_.size() == KFD_SIGNAL_EVENT_LIMIT) return -ENOSPC;
    freeIds_.push_back(events_.size());
    events_.emplace_back();
  }
  const uint32_t id = freeIds_.back();
  freeIds_.pop_back();
  events_[id] = {.type = arguments.event_type, .autoReset = arguments.auto_reset != 0};
  arguments.event_id = arguments.event_slot_index = arguments.event_trigger_data = id;
  // ROCr brings its own page of mailboxes, but gives signals a mailbox only if this is not zero.
  arguments.event_page_offset = 1;
  return 0;
}

int Events::destroy(uint32_t id) {
  fire(id);
  const std::lock_guard lock(mutex_);
  Event* event = find(id);
  if (!event) return -EINVAL;
  *event = {};
  freeIds_.push_back(id);
  return 0;
}

size_t Events::count() {
  const std::lock_guard lock(mutex_);
  return events_.size() - 1 - freeIds_.size();
}

void Events::fire(Event& event) {
  ++event.age;
  event.set = !event.autoReset || event.watches.empty();
  for (Watch* watch : event.watches) {
    if (watch->ready) continue;
    watch->ready = true;
    ++watch->waiter->readyRecords;
    toWake_.push_back(watch->waiter);
    hasWaitersToWake_ = true;
  }
}

int Events::fire(uint32_t id) {
  std::unique_lock lock(mutex_);
  Event* event = find(id);
  if (!event) return -EINVAL;
  fire(*event);
  lock.unlock();
  if (!deferring_) wakeWaiters();
  return 0;
}

void Events::deferWakeUps(bool defer) {
  deferring_ = defer;
  wakeWaiters();
}

// Outside the lock, because a woken thread may take the waker's core.
void Events::wakeWaiters() {
  if (!hasWaitersToWake_) return;
  std::unique_lock lock(mutex_);
  const auto waiters = std::exchange(toWake_, {});
  hasWaitersToWake_ = false;
  lock.unlock();
  for (const auto& waiter : waiters) waiter->wake.notify_one();
}

int Events::reset(uint32_t id) {
  const std::lock_guard lock(mutex_);
  Event* event = find(id);
  if (!event) return -EINVAL;
  event->set = false;
  return 0;
}

void Events::fireByLowByte(uint8_t lowByte) {
  const std::lock_guard lock(mutex_);
  for (size_t id = lowByte; id < events_.size(); id += 256) {
    if (events_[id].type == KFD_IOC_EVENT_SIGNAL) fire(events_[id]);
  }
}

void Events::reportMemoryFault(uint32_t gpuId, uint64_t address) {
  const std::lock_guard lock(mutex_);
  for (Event& event : events_) {
    if (event.type != KFD_IOC_EVENT_MEMORY) continue;
    event.fault = {.failure = {.NotPresent = 1}, .va = address, .gpu_id = gpuId};
    fire(event);
  }
}

int Events::wait(kfd_ioctl_wait_events_args& arguments) {
  const std::span records(reinterpret_cast<kfd_event_data*>(arguments.events_ptr),
                          arguments.num_events);
  const auto waiter = std::make_shared<Waiter>();
  std::vector<Watch> watches(records.size(), {waiter});

  std::unique_lock lock(mutex_);
  if (!std::ranges::all_of(records, [&](const auto& record) { return find(record.event_id); })) {
    return -EINVAL;
  }
  for (size_t i = 0; i < records.size(); ++i) {
    Event& event = events_[records[i].event_id];
    const uint64_t seenAge = seenAgeOf(records[i]);
    watches[i].ready = event.set || (seenAge != 0 && seenAge != event.age);
    event.set = event.set && !event.autoReset;
    if (watches[i].ready) {
      ++waiter->readyRecords;
    } else {
      event.watches.push_back(&watches[i]);
    }
  }

  const auto done = [&] {
    return waiter->readyRecords >= (arguments.wait_for_all ? records.size() : 1);
  };
  const bool returnsAtOnce = done() || arguments.timeout == 0;
  // The timeout that means "for ever" is 49 days long.
  if (!returnsAtOnce)
    waiter->wake.wait_for(lock, std::chrono::milliseconds(arguments.timeout), done);
  arguments.wait_result = done() ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
  finishWait(records, watches);
  lock.unlock();
  yieldIfLooping(returnsAtOnce);
  return 0;
}

void Events::finishWait(std::span<kfd_event_data> records, std::span<Watch> watches) {
  for (size_t i = 0; i < records.size(); ++i) {
    Event& event = events_[records[i].event_id];
    std::erase(event.watches, &watches[i]);
    if (!watches[i].ready) continue;
    // The age and the fault share the record's first bytes.
    if (event.type == KFD_IOC_EVENT_MEMORY) {
      records[i].memory_exception_data = event.fault;
    } else if (seenAgeOf(records[i]) != 0) {
      seenAgeOf(records[i]) = event.age;
    }
  }
}

}  // namespace hipshot::emulator
