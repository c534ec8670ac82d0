#pragma once

#include <mutex>
#include <unordered_map>

#include "device/device.hpp"

namespace hipshot::code {

// The memory behind malloc in one GPU's kernels; see device::stateOf(). The device library asks for
// slabs and for large blocks, and gives them back by address.
//
// Threading: any thread may call it.
class DeviceHeap {
 public:
  explicit DeviceHeap(device::Device& device) : device_(device) {}

  // Where the device library keeps track of what malloc has handed out.
  const void* books();

  // Zero if there is no memory.
  uint64_t lend(size_t bytes);
  void takeBack(uint64_t address);

  // Frees all that kernels have allocated. None may be running.
  void clear();

 private:
  device::Device& device_;
  std::mutex mutex_;
  device::RawMemory books_;
  std::unordered_map<uint64_t, device::RawMemory> lent_;
};

}  // namespace hipshot::code
