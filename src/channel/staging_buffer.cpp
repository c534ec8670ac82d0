#include "channel/staging_buffer.hpp"

#include <bit>
#include <deque>

namespace hipshot::channel {
namespace {

constexpr size_t kLeastBytes = 4096;

// Buffers come in powers of two, and two of each size are kept for good.
struct SparesBySize {
  explicit SparesBySize(device::Device& /*device*/) {
    for (size_t bytes = kLeastBytes; bytes <= StagingBuffer::kMostBytes; bytes *= 2) {
      spares.emplace_back(2);
    }
  }

  std::deque<SharedSpares<device::RawMemory>> spares;
};

}  // namespace

StagingBuffer::StagingBuffer(device::Device& device, size_t bytes)
    : bytes_(std::bit_ceil(std::max(bytes, kLeastBytes))) {
  spares_ = &device::stateOf<SparesBySize>(device).spares[std::countr_zero(bytes_ / kLeastBytes)];
  std::optional<device::RawMemory> spare = spares_->take();
  memory_ = spare ? std::move(*spare)
                  : device::allocateRaw(device.hostPools.fineGrained, bytes_, device::allAgents());
}

}  // namespace hipshot::channel
