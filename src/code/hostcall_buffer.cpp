#include "code/hostcall_buffer.hpp"

#include <atomic>
#include <bit>

#include "base/utility.hpp"

namespace hipshot::code {
namespace {

using Payload = Hostcall::Payload;
using Answer = std::function<void(const Hostcall&)>;

size_t residentWaves(const device::Device& device) {
  return size_t{device.computeUnits} *
         agentInfo<uint32_t>(device.agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU);
}

// Host memory that both sides see at once.
template <class T>
class SharedArray {
 public:
  SharedArray(device::Device& device, size_t size)
      : memory_(device::allocateRaw(device.hostPools.fineGrained, size * sizeof(T),
                                    {&device.agent, 1})) {
    std::uninitialized_default_construct_n(data(), size);
  }

  T* data() const { return reinterpret_cast<T*>(memory_.get()); }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  device::RawMemory memory_;
};

// A wave pops a packet from the free stack, fills it, and pushes it on the ready stack. A stack
// entry is a packet's index, with a tag in the bits above it; zero is the end.
class StackBuffer final : public HostcallBuffer {
 public:
  StackBuffer(device::Device& device, hsa_signal_t doorbell, size_t packets)
      : headers_(device, packets), payloads_(device, packets), root_(device, 1) {
    const uint64_t firstTag = std::bit_ceil(packets);
    for (size_t i = 0; i + 1 < packets; ++i) headers_[i].next = firstTag | (i + 1);
    new (root_.data()) Root{.headers = headers_.data(),
                            .payloads = payloads_.data(),
                            .doorbell = doorbell,
                            .freeStack = firstTag,
                            .readyStack = 0,
                            .indexMask = firstTag - 1};
  }

  const void* address() const override { return root_.data(); }

  bool answerWaiting(const Answer& answer) override {
    const uint64_t top = root_[0].readyStack.exchange(0);
    for (uint64_t entry = top; entry != 0;) {
      const uint64_t index = entry & root_[0].indexMask;
      Header& header = headers_[index];
      entry = header.next;  // The wave reuses the header once it is answered.
      answer({header.service, header.activeLanes, payloads_[index]});
      header.awaitsAnswer.store(0, std::memory_order_release);
    }
    return top != 0;
  }

 private:
  struct Header {
    uint64_t next = 0;
    uint64_t activeLanes = 0;
    Hostcall::Service service = Hostcall::Service::Printf;
    std::atomic<uint32_t> awaitsAnswer = 0;
  };

  struct Root {
    Header* headers;
    Payload* payloads;
    hsa_signal_t doorbell;
    uint64_t freeStack;
    std::atomic<uint64_t> readyStack;
    uint64_t indexMask;
  };

  SharedArray<Header> headers_;
  SharedArray<Payload> payloads_;
  SharedArray<Root> root_;
};

// A wave claims a packet in a bitmap that only the GPU uses, fills it, and toggles its phase. The
// packet is the host's for as long as the two sides' phases differ.
class PhaseBuffer final : public HostcallBuffer {
 public:
  PhaseBuffer(device::Device& device, hsa_signal_t doorbell, size_t packets)
      : packets_(packets),
        devicePhases_(device, packets),
        hostPhases_(device, packets),
        headers_(device, packets),
        payloads_(device, packets),
        root_(device, 1) {
    const size_t words = divideRoundingUp(packets, 32);
    claims_ = device::allocateRaw(device.pools.coarseGrained, words * sizeof(uint32_t));
    check(hsa_amd_memory_fill(claims_.get(), 0, words), "clear the hostcall buffer");
    root_[0] = {.devicePhases = devicePhases_.data(),
                .hostPhases = hostPhases_.data(),
                .claims = claims_.get(),
                .headers = headers_.data(),
                .payloads = payloads_.data(),
                .doorbell = doorbell,
                .packets = static_cast<uint32_t>(packets)};
  }

  const void* address() const override { return root_.data(); }

  bool answerWaiting(const Answer& answer) override {
    bool foundAny = false;
    for (size_t i = 0; i < packets_; ++i) {
      const uint32_t phase = devicePhases_[i].load(std::memory_order_acquire);
      if (phase == hostPhases_[i].load(std::memory_order_relaxed)) continue;
      answer({headers_[i].service, headers_[i].activeLanes, payloads_[i]});
      hostPhases_[i].store(phase, std::memory_order_release);
      foundAny = true;
    }
    return foundAny;
  }

 private:
  using Phase = std::atomic<uint32_t>;  // It starts at zero.

  struct Header {
    uint64_t activeLanes;
    Hostcall::Service service;
  };

  struct Root {
    Phase* devicePhases;
    Phase* hostPhases;
    void* claims;
    Header* headers;
    Payload* payloads;
    hsa_signal_t doorbell;
    uint32_t packets;
  };

  const size_t packets_;
  SharedArray<Phase> devicePhases_;
  SharedArray<Phase> hostPhases_;
  SharedArray<Header> headers_;
  SharedArray<Payload> payloads_;
  SharedArray<Root> root_;
  device::RawMemory claims_;
};

}  // namespace

std::unique_ptr<HostcallBuffer> HostcallBuffer::make(HostcallLayout layout, device::Device& device,
                                                     hsa_signal_t doorbell) {
  const size_t packets = residentWaves(device);
  if (layout == HostcallLayout::Stacks) {
    return std::make_unique<StackBuffer>(device, doorbell, packets);
  }
  return std::make_unique<PhaseBuffer>(device, doorbell, packets);
}

}  // namespace hipshot::code
