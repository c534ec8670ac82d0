#include "code/hostcall.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <bit>
#include <cstdio>
#include <thread>
#include <unordered_map>

#include "aql/signal.hpp"
#include "base/log.hpp"
#include "code/device_heap.hpp"
#include "code/device_printf.hpp"
#include "device/fault.hpp"
#include "device/properties.hpp"

namespace hipshot::code {
namespace {

using Slots = Hostcall::Slots;

// A call to printf arrives in parts. The first slot of each describes it, and the answer there is
// what the lane builds the next one's description from.
class Printer {
 public:
  void serve(Slots& slots) {
    constexpr uint64_t kBegins = 1;
    constexpr uint64_t kEnds = 2;
    constexpr int kLengthShift = 5;
    constexpr int kIdShift = 8;
    const uint64_t part = slots[0];
    const uint64_t id = (part & kBegins) != 0 ? ++lastId_ : part >> kIdShift;
    std::vector<uint64_t>& words = unfinished_[id];
    words.insert(words.end(), slots.begin() + 1, slots.begin() + 1 + (part >> kLengthShift & 7));
    slots[0] = id << kIdShift;
    if ((part & kEnds) == 0) return;
    slots[0] = words.empty() ? 0 : print(words);
    unfinished_.erase(id);
  }

 private:
  static size_t print(std::span<const uint64_t> words) {
    const bool toStandardError = (words.front() & 1) != 0;
    const std::string text = formatDevicePrintf(words.subspan(1));
    return std::fwrite(text.data(), 1, text.size(), toStandardError ? stderr : stdout);
  }

  uint64_t lastId_ = 0;
  std::unordered_map<uint64_t, std::vector<uint64_t>> unfinished_;
};

template <HostcallLayout kLayout>
class Server {
 public:
  explicit Server(device::Device& device) : device_(device) {
    if (!device::Link::between(device, device.hostPools.fineGrained).hasAtomics) {
      report(
          fmt::format("GPU {} lacks PCIe atomics, so a kernel that calls printf, assert or "
                      "malloc will fault",
                      device.ordinal));
      return;
    }
    buffer_ = HostcallBuffer::make(kLayout, device, doorbell_.handle());
    std::thread([this] { run(); }).detach();
  }

  const void* address() const { return buffer_ ? buffer_->address() : nullptr; }

 private:
  // A call may come without a ring: the device library leaves that out within microseconds of the
  // last one, and an interrupt can be lost. So each wait has a time limit, which is short after a
  // ring or a call, and doubles while nothing happens.
  [[noreturn]] void run() {
    pthread_setname_np(pthread_self(), "hipshot-printf");
    const uint64_t longestWait = ticksPerSecond_;
    const uint64_t shortestWait = ticksPerSecond_ / 50'000;
    const std::function answerCall = [this](const Hostcall& call) { answer(call); };
    hsa_signal_value_t rings = 0;
    for (uint64_t wait = longestWait;;) {
      const hsa_signal_value_t before = rings;
      rings = hsa_signal_wait_scacquire(doorbell_.handle(), HSA_SIGNAL_CONDITION_NE, rings, wait,
                                        HSA_WAIT_STATE_BLOCKED);
      bool isActive = rings != before;
      while (buffer_->answerWaiting(answerCall)) isActive = true;
      wait = isActive ? shortestWait : std::min(2 * wait, longestWait);
    }
  }

  void answer(const Hostcall& call) {
    try {
      for (uint64_t lanes = call.activeLanes; lanes != 0; lanes &= lanes - 1) {
        serve(call.service, call.payload[std::countr_zero(lanes)]);
      }
    } catch (...) {
      const Error error = currentError();
      device::recordFault(device_, error.code(), error.what());
    }
    std::fflush(stdout);
  }

  void serve(Hostcall::Service service, Slots& slots) {
    switch (service) {
      case Hostcall::Service::Printf: return printer_.serve(slots);
      case Hostcall::Service::DeviceMemory: return serveMemory(slots);
    }
    fail(hipErrorNotSupported, fmt::format("a kernel asks for host service {}, which is unknown",
                                           static_cast<uint32_t>(service)));
  }

  // The request is an address to give back, or else a size.
  void serveMemory(Slots& slots) {
    auto& heap = device::stateOf<DeviceHeap>(device_);
    if (slots[0] != 0) return heap.takeBack(slots[0]);
    slots[0] = heap.lend(slots[1]);
  }

  device::Device& device_;
  const uint64_t ticksPerSecond_ = systemTicksPerSecond();
  const aql::Signal doorbell_{0, aql::Signal::Kind::Interrupt};
  std::unique_ptr<HostcallBuffer> buffer_;
  Printer printer_;
};

}  // namespace

const void* hostcallBufferOf(device::Device& device, HostcallLayout layout) {
  using enum HostcallLayout;
  return layout == Stacks ? device::stateOf<Server<Stacks>>(device).address()
                          : device::stateOf<Server<Phases>>(device).address();
}

}  // namespace hipshot::code
