// The addresses and physical memory that programs reserve, create and map themselves. Each mapping
// is an entry in the table of allocations.
//
// Threading: any thread may call it.

#pragma once

#include <map>
#include <mutex>
#include <span>

#include "base/utility.hpp"
#include "memory/allocations.hpp"
#include "memory/virtual_memory.hpp"

namespace hipshot::memory {

class Mappings {
 public:
  using Handle = hipMemGenericAllocationHandle_t;

  static Mappings& get() { return immortal<Mappings>(); }

  // `alignment` is zero or a power of two, and `wish` may be null.
  std::byte* reserve(size_t bytes, size_t alignment, const void* wish);
  void unreserve(const void* address, size_t bytes);

  // Physical memory lasts until it has been released once for each add() and retain(), and is
  // mapped nowhere. Its handle is never used again.
  Handle add(std::unique_ptr<PhysicalMemory> memory, device::Device& owner,
             const hipMemAllocationProp& properties);
  Handle retain(const void* mappedAddress);
  void release(Handle handle);
  hipMemAllocationProp propertiesOf(Handle handle);
  int exportDescriptor(Handle handle);
  // The same for the memory behind a mapping.
  int exportDescriptor(const Allocation& mapping);

  // No GPU can use a new mapping.
  void map(std::byte* address, size_t bytes, Handle handle);
  // A location is a GPU that exists, or else stands for the CPU.
  // These take whole mappings, one or several in a row. No GPU may be using those of unmap().
  void setAccess(std::byte* address, size_t bytes, std::span<const hipMemAccessDesc> access);
  void unmap(std::byte* address, size_t bytes);

 private:
  struct Backing {
    std::unique_ptr<PhysicalMemory> memory;
    device::Device* owner;
    hipMemAllocationProp properties;
    size_t references = 1;
    size_t mappings = 0;
  };

  Backing& backingOf(Handle handle);
  void dropIfUnused(Handle handle);

  std::mutex mutex_;
  std::map<const std::byte*, AddressRange> reservations_;
  std::map<Handle, Backing> backings_;
  std::map<const Allocation*, Handle> mapped_;
  uintptr_t lastHandle_ = 0;
};

// The mappings that hold a range, which is not empty. Throws if any of it is not mapped.
std::vector<Allocation*> mappingsUnder(const void* address, size_t bytes);

hipMemAccessFlags accessOf(const hipMemLocation& location, const void* mappedAddress);

}  // namespace hipshot::memory
