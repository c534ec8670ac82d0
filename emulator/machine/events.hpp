// The driver's events: what a host thread sleeps on until a GPU, or another thread, interrupts it.
#pragma once

#include <linux/kfd_ioctl.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace hipshot::emulator {

// Threading: any thread may call any member. No other lock is taken inside.
// The calls behind ioctls return zero or a negated errno value.
class Events {
 public:
  int create(kfd_ioctl_create_event_args& arguments);
  int destroy(uint32_t id);
  int fire(uint32_t id);
  int reset(uint32_t id);
  int wait(kfd_ioctl_wait_events_args& arguments);
  size_t count();

  // Fires every signal event whose id ends in that byte. ROCr takes needless wake-ups in its
  // stride.
  void fireByLowByte(uint8_t lowByte);
  void reportMemoryFault(uint32_t gpuId, uint64_t address);

  // In a virtual machine, waking a thread costs microseconds, which would be charged to the HIP
  // call that fired the event. So while the scheduler is awake, firing leaves that to
  // `wakeWaiters`.
  void deferWakeUps(bool defer);
  void wakeWaiters();

 private:
  // One sleeping thread. Shared, since it may have gone by the time that it is woken.
  struct Waiter {
    std::condition_variable wake;
    size_t readyRecords = 0;
  };

  // One record of a wait.
  struct Watch {
    std::shared_ptr<Waiter> waiter;
    bool ready = false;
  };

  struct Event {
    std::optional<uint32_t> type;  // empty while the id is free
    bool autoReset = false;
    bool set = false;
    uint64_t age = 1;  // rises each time the event fires
    kfd_hsa_memory_exception_data fault{};
    std::vector<Watch*> watches;
  };

  Event* find(uint32_t id);
  void fire(Event& event);
  void finishWait(std::span<kfd_event_data> records, std::span<Watch> watches);

  std::mutex mutex_;
  std::vector<Event> events_{1};  // by id; 0 is no event
  std::vector<uint32_t> freeIds_;
  std::vector<std::shared_ptr<Waiter>> toWake_;
  std::atomic<bool> hasWaitersToWake_ = false;
  std::atomic<bool> deferring_ = false;
};

}  // namespace hipshot::emulator
