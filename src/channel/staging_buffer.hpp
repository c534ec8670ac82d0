#pragma once

#include <cstddef>

#include "base/spares.hpp"
#include "device/device.hpp"

namespace hipshot::channel {

// Pinned, coherent host memory that every GPU can reach, for data on its way from or to pageable
// memory. It returns to its device's spares.
class StagingBuffer {
 public:
  static constexpr size_t kMostBytes = size_t{1} << 20;

  StagingBuffer() = default;
  StagingBuffer(device::Device& device, size_t bytes);
  StagingBuffer(StagingBuffer&&) = default;
  ~StagingBuffer() {
    if (memory_) spares_->give(std::move(memory_));
  }

  std::byte* address() const { return memory_.get(); }
  size_t bytes() const { return bytes_; }  // at least what was asked for

 private:
  SharedSpares<device::RawMemory>* spares_ = nullptr;
  device::RawMemory memory_;
  size_t bytes_ = 0;
};

}  // namespace hipshot::channel
