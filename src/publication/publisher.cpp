#include "publication/publisher.hpp"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include "base/settings.hpp"
#include "device/quirks.hpp"
#include "embedded/publisher_kernel.hpp"
#include "work/lowering.hpp"

namespace hipshot::publication {
namespace {

static_assert(script::kLanes == device::QueuePool::kQueues);

const amd_signal_t& doorbellOf(const hsa_queue_t& queue) {
  return *reinterpret_cast<const amd_signal_t*>(queue.doorbell_signal.handle);
}

// A profiler's proxy has an ordinary signal in its place, which only a call to ROCr can ring.
bool hasHardwareDoorbell(const hsa_queue_t& queue) {
  return doorbellOf(queue).kind == AMD_SIGNAL_KIND_DOORBELL;
}

script::Lane laneOf(hsa_queue_t& queue) {
  auto& descriptor = reinterpret_cast<amd_queue_t&>(queue);
  return {queue.base_address, queue.size, const_cast<uint64_t*>(&descriptor.write_dispatch_id),
          const_cast<uint64_t*>(&descriptor.read_dispatch_id),
          const_cast<uint64_t*>(doorbellOf(queue).hardware_doorbell_ptr)};
}

}  // namespace

bool publishesOnDevice() {
  static const bool isChosen = chosenSetting("HIPSHOT_PUBLISH", {"host", "device"}) == 1;
  return isChosen;
}

Publisher::Publisher(device::Device& device)
    : device_(device),
      kernel_(*code::loadBuiltinKernels(device, embedded::publisherKernel(),
                                        std::array{"hipshotPublish"})
                   .front()),
      annexes_(device::allocateRaw(device.hostPools.kernarg, kQueues * sizeof(script::Annex),
                                   {&device.agent, 1}, device::kernargMemoryFlags(device.isa))) {
  for (uint32_t index = 0; index < kQueues; ++index) {
    pools_.emplace_back(device);
    script::Annex& annex = *new (annexOf(index)) script::Annex{};
    annex.resumeArguments = {&annex, nullptr};
    std::ranges::copy(packet(&annex.resumeArguments).words, annex.resumePacket);
  }
}

// The host writes its script and reads nothing of its; the GPU's front end reads what it writes.
aql::Packet Publisher::packet(const void* arguments) const {
  const work::KernelLaunch launch = {.kernel = &kernel_,
                                     .geometry = {.blockSize = {script::kWorkItems, 1, 1}}};
  aql::Packet packet = work::Lowering(launch).packet(static_cast<const std::byte*>(arguments));
  packet.widen({aql::Scope::System, aql::Scope::System});
  return packet;
}

script::Annex* Publisher::annexOf(uint32_t queueIndex) const {
  return reinterpret_cast<script::Annex*>(annexes_.get()) + queueIndex;
}

bool Publisher::tryToAddLanes(const device::Queue& queue, uint32_t lanes) {
  if (!hasHardwareDoorbell(*queue.handle)) return false;
  const std::scoped_lock lock(mutex_);
  for (std::atomic<uint32_t>& ready = readyLanes_[queue.index]; ready < lanes; ++ready) {
    if (isIntercepted_) return false;
    hsa_queue_t& added = *pools_[queue.index].join().handle;
    isIntercepted_ = !hasHardwareDoorbell(added);
    if (isIntercepted_) return false;
    annexOf(queue.index)->lanes[ready] = laneOf(added);
  }
  return true;
}

}  // namespace hipshot::publication
