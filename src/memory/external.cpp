#include "memory/external.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <memory>

#include "memory/sizes.hpp"

namespace hipshot::memory {
namespace {

struct Unmap {
  void operator()(void* start) const { hsa_amd_interop_unmap_buffer(start); }
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

// ROCr maps only whole buffers.
Mapping mapWhole(int descriptor, size_t leastBytes, const device::Device& device) {
  hsa_agent_t gpu = device.agent;
  size_t bytes = 0;
  void* start = nullptr;
  require(hsa_amd_interop_map_buffer(1, &gpu, descriptor, 0, &bytes, &start, nullptr, nullptr) ==
              HSA_STATUS_SUCCESS,
          "that is not a descriptor of memory that the GPU can map");
  Mapping mapping(static_cast<std::byte*>(start));
  require(leastBytes <= bytes, "the size is more than the external memory has");
  return mapping;
}

}  // namespace

ExternalMemory::ExternalMemory(int descriptor, size_t bytes, device::Device& device)
    : bytes_(bytes) {
  mapWhole(descriptor, bytes, device);
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  require(descriptor_ >= 0, hipErrorOutOfMemory, "the process has no room for another file");
}

ExternalMemory::~ExternalMemory() { close(descriptor_); }

Allocation& ExternalMemory::map(size_t offset, size_t bytes, device::Device& device) const {
  require(bytes != 0 && sum(offset, bytes) <= bytes_,
          "the range does not lie within the external memory");
  Mapping mapping = mapWhole(descriptor_, bytes_, device);
  Allocation& allocation = enter({Kind::External, &device, mapping.get() + offset, bytes});
  std::ignore = mapping.release();
  return allocation;
}

void unmapExternal(void* address) {
  hsa_amd_pointer_info_t whole = {.size = sizeof whole};
  check(hsa_amd_pointer_info(address, &whole, nullptr, nullptr, nullptr), "find external memory");
  check(hsa_amd_interop_unmap_buffer(whole.agentBaseAddress), "unmap external memory");
}

Borrowed findBorrowed(const void* pointer) {
  hsa_amd_pointer_info_t known = {.size = sizeof known};
  check(hsa_amd_pointer_info(pointer, &known, nullptr, nullptr, nullptr), "look up memory");
  const size_t offset =
      reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(known.agentBaseAddress);
  if (known.type != HSA_EXT_POINTER_TYPE_HSA || offset >= known.sizeInBytes) return {};
  for (device::Device* device : device::all()) {
    if (device->agent.handle == known.agentOwner.handle)
      return {device, known.sizeInBytes - offset};
  }
  return {};
}

}  // namespace hipshot::memory
