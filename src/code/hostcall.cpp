#include "code/hostcall.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstdio>
#include <thread>
#include <unordered_map>

#include "aql/signal.hpp"
#include "base/log.hpp"
#include "base/utility.hpp"
#include "code/device_printf.hpp"
#include "device/fault.hpp"
#include "device/properties.hpp"

namespace hipshot::code {
namespace {

// These three are laid out as AMD's device library expects. A wave pops a packet from the free
// stack, fills it, pushes it on the ready stack, rings, and spins until the host has answered.
struct Header {
  enum class Service : uint32_t { Printf = 2, DeviceMemory = 3 };

  uint64_t next;
  uint64_t activeLanes;
  Service service;
  std::atomic<uint32_t> awaitsAnswer;
};

using Slots = std::array<uint64_t, 8>;  // one lane's request, and then its answer
using Payload = std::array<Slots, 64>;

// A stack entry is a packet's index, with a tag in the bits above it; zero is the end.
struct alignas(64) Buffer {
  Header* headers;
  Payload* payloads;
  hsa_signal_t doorbell;
  uint64_t freeStack;
  std::atomic<uint64_t> readyStack;
  uint64_t indexMask;
};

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

// Device malloc asks for slabs and for large blocks, and gives them back by address.
class MemoryLender {
 public:
  explicit MemoryLender(device::Device& device) : device_(device) {}

  void serve(Slots& slots) {
    if (slots[0] != 0) {
      lent_.erase(slots[0]);
      return;
    }
    try {
      slots[0] = lend(slots[1]);
    } catch (const HsaError&) {
      slots[0] = 0;  // malloc returns null.
    }
  }

 private:
  // free() tells a slab, and a large block from a small one, by the address's alignment.
  static constexpr size_t kAlignment = size_t{2} << 20;

  uint64_t lend(size_t bytes) {
    device::RawMemory memory = device::allocateRaw(device_.pools.coarseGrained, bytes);
    if (reinterpret_cast<uint64_t>(memory.get()) % kAlignment != 0) {
      memory = device::allocateRaw(device_.pools.coarseGrained, bytes + kAlignment);
    }
    const uint64_t address = roundUp(reinterpret_cast<uint64_t>(memory.get()), kAlignment);
    lent_.emplace(address, std::move(memory));
    return address;
  }

  device::Device& device_;
  std::unordered_map<uint64_t, device::RawMemory> lent_;
};

class Server {
 public:
  explicit Server(device::Device& device) : device_(device), lender_(device) {
    if (!device::Link::between(device, device.hostPools.fineGrained).hasAtomics) {
      report(
          fmt::format("GPU {} lacks PCIe atomics, so a kernel that calls printf, assert or "
                      "malloc will fault",
                      device.ordinal));
      return;
    }
    layOutBuffer();
    std::thread([this] { run(); }).detach();
  }

  const Buffer* buffer() const { return buffer_; }

 private:
  // One packet for each wave that can be resident, so that the free stack never runs out.
  void layOutBuffer() {
    const size_t packets = size_t{device_.computeUnits} *
                           agentInfo<uint32_t>(device_.agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU);
    const size_t payloadsAt = roundUp(sizeof(Buffer) + packets * sizeof(Header), sizeof(Payload));
    memory_ = device::allocateRaw(device_.hostPools.fineGrained,
                                  payloadsAt + packets * sizeof(Payload), {&device_.agent, 1});
    auto* headers = reinterpret_cast<Header*>(memory_.get() + sizeof(Buffer));
    const uint64_t firstTag = std::bit_ceil(packets);
    for (size_t i = 0; i < packets; ++i) {
      new (headers + i) Header{.next = i + 1 < packets ? firstTag | (i + 1) : 0};
    }
    buffer_ = new (memory_.get()) Buffer{
        .headers = headers,
        .payloads = reinterpret_cast<Payload*>(memory_.get() + payloadsAt),
        .doorbell = doorbell_.handle(),
        .freeStack = firstTag,
        .readyStack = 0,
        .indexMask = firstTag - 1,
    };
  }

  [[noreturn]] void run() {
    for (hsa_signal_value_t rings = 0;;) {
      rings = hsa_signal_wait_scacquire(doorbell_.handle(), HSA_SIGNAL_CONDITION_NE, rings,
                                        UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
      for (uint64_t entry = buffer_->readyStack.exchange(0); entry != 0;) {
        const uint64_t index = entry & buffer_->indexMask;
        entry = buffer_->headers[index].next;  // The wave reuses the header once it is answered.
        answer(buffer_->headers[index], buffer_->payloads[index]);
      }
    }
  }

  void answer(Header& header, Payload& payload) {
    try {
      for (uint64_t lanes = header.activeLanes; lanes != 0; lanes &= lanes - 1) {
        serve(header.service, payload[std::countr_zero(lanes)]);
      }
    } catch (...) {
      const Error error = currentError();
      device::recordFault(device_, error.code(), error.what());
    }
    std::fflush(stdout);
    header.awaitsAnswer.store(0, std::memory_order_release);
  }

  void serve(Header::Service service, Slots& slots) {
    switch (service) {
      case Header::Service::Printf: return printer_.serve(slots);
      case Header::Service::DeviceMemory: return lender_.serve(slots);
    }
    fail(hipErrorNotSupported, fmt::format("a kernel asks for host service {}, which is unknown",
                                           static_cast<uint32_t>(service)));
  }

  device::Device& device_;
  const aql::Signal doorbell_{0, aql::Signal::Kind::Interrupt};
  device::RawMemory memory_;
  Buffer* buffer_ = nullptr;
  Printer printer_;
  MemoryLender lender_;
};

// All zeros is a heap with no slabs yet.
struct Heap {
  static constexpr size_t kBytes = size_t{128} * 1024;

  explicit Heap(device::Device& device)
      : memory(device::allocateRaw(device.pools.coarseGrained, kBytes)) {
    check(hsa_amd_memory_fill(memory.get(), 0, kBytes / sizeof(uint32_t)), "clear the heap");
  }

  device::RawMemory memory;
};

}  // namespace

const void* hostcallBufferOf(device::Device& device) {
  return device::stateOf<Server>(device).buffer();
}

const void* heapOf(device::Device& device) { return device::stateOf<Heap>(device).memory.get(); }

}  // namespace hipshot::code
