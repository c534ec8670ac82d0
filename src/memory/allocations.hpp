// The table of all memory that programs have from HIP or have made known to it, by address.
//
// Threading: any thread may call it, and a repeated lookup takes no lock. As everywhere in HIP, a
//            program must not free memory while another of its threads passes that to a call.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "device/device_set.hpp"
#include "memory/hints.hpp"

namespace hipshot::memory {

enum class Kind : uint8_t {
  // In one GPU's memory:
  Device,
  Array,
  Variable,       // a device variable, which its module owns
  StreamOrdered,  // from a pool
  Graph,          // an allocation node's
  Virtual,        // one mapping of the virtual memory API
  Imported,       // another process's
  External,       // another API's
  // In the host's memory, and mapped for every GPU:
  Pinned,
  Registered,  // the program's own pages
  Managed,
  ManagedVariable,
};

class Allocation;

// What is known of a piece of memory. It does not own the memory.
struct Description {
  Kind kind = Kind::Device;
  device::Device* device = nullptr;  // its owner; for host memory, the device that was current
  std::byte* address = nullptr;      // for GPUs
  size_t bytes = 0;
  std::byte* hostAddress = nullptr;  // of registered memory, where the CPU has it
  unsigned flags = 0;                // as the program gave them
  hipMemPool_t pool = nullptr;       // the one that it came from, or was imported into
  // Of a pool's block: the driver's allocation that it is cut from, which is not in the table.
  Allocation* segment = nullptr;
  size_t importOffset = 0;  // how far imported memory lies into what the driver has mapped
};

class Allocation : public Description {
 public:
  Allocation(const Description& description, uint64_t id) : Description(description), id(id) {}

  bool isOnHost() const { return kind >= Kind::Pinned; }
  bool isManaged() const { return kind >= Kind::Managed; }

  // How far a pointer into it, the CPU's or the GPUs', lies from its start.
  size_t offsetOf(const void* pointer) const {
    const auto from = [pointer](const std::byte* start) {
      return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(start);
    };
    return from(address) < bytes ? from(address) : from(hostAddress);
  }

  std::byte* cpuAddress() const { return kind == Kind::Registered ? hostAddress : address; }

  // What the driver knows it as part of. ROCr maps and shares only whole allocations of its own.
  Allocation& whole() { return segment != nullptr ? *segment : *this; }

  const uint64_t id;  // never used again
  // The GPUs that it is mapped for. Its owner is named only for virtual memory, which it may lack.
  device::SharedDeviceSet peers;
  device::SharedDeviceSet movers;        // those that have been given a copy or fill of it
  std::atomic<bool> syncMemops = false;  // HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS
  HintMap hints;
};

// `description.bytes` is not zero. The result lives until it is removed. Throws
// hipErrorHostMemoryAlreadyRegistered if the range overlaps one in the table.
Allocation& enter(const Description& description);
void remove(const Allocation& allocation);

// The allocation that holds the byte at `pointer`. Null for pageable host memory.
Allocation* find(const void* pointer);

// Whether no allocation holds any byte of the range.
bool isVacant(const void* start, size_t bytes);

// `visit` must not use the table.
void forEachAllocation(const std::function<void(Allocation&)>& visit);

}  // namespace hipshot::memory
