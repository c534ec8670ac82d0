#include "publication/device_publisher.hpp"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include "aql/batch.hpp"
#include "device/quirks.hpp"
#include "embedded/publisher_kernel.hpp"
#include "work/lowering.hpp"

namespace hipshot::publication {
namespace {

static_assert(script::kRings == aql::Lane::kMostOrdinary);

script::Ring ringOf(hsa_queue_t& queue) {
  auto& descriptor = reinterpret_cast<amd_queue_t&>(queue);
  return {queue.base_address, queue.size, const_cast<uint64_t*>(&descriptor.write_dispatch_id),
          const_cast<uint64_t*>(&descriptor.read_dispatch_id),
          const_cast<uint64_t*>(aql::doorbellOf(queue).hardware_doorbell_ptr)};
}

}  // namespace

DevicePublisher::DevicePublisher(device::Device& device)
    : device_(device),
      kernel_(*code::loadBuiltinKernels(device, embedded::publisherKernel(),
                                        std::array{"hipshotPublish"})
                   .front()) {}

DevicePublisher::Annex::Annex(const DevicePublisher& publisher, device::Device& device)
    : memory(device::allocateRaw(device.hostPools.kernarg, sizeof(script::Annex),
                                 {&device.agent, 1}, device::kernargMemoryFlags(device.isa))),
      queues(device) {
  script::Annex& annex = *new (memory.get()) script::Annex{};
  annex.resumeArguments = {&annex, nullptr};
  std::ranges::copy(publisher.packet(&annex.resumeArguments).words, annex.resumePacket);
}

// It acquires the script that the host wrote, and releases packets for the GPU's front end to read.
aql::Packet DevicePublisher::packet(const void* arguments) const {
  const work::KernelLaunch launch = {.kernel = &kernel_,
                                     .geometry = {.blockSize = {script::kWorkItems, 1, 1}}};
  aql::Packet packet = work::Lowering(launch).packet(static_cast<const std::byte*>(arguments));
  packet.widen({aql::Scope::System, aql::Scope::System});
  return packet;
}

script::Annex* DevicePublisher::annexOf(const device::Queue& queue, uint32_t rings) {
  if (!device::QueuePool::of(device_).has(queue) || aql::isProxy(*queue.handle)) return nullptr;
  const std::scoped_lock lock(mutex_);
  Annex& annex = annexes_.try_emplace(&queue, *this, device_).first->second;
  for (; annex.readyRings < rings; ++annex.readyRings) {
    hsa_queue_t& added = *annex.queues.at(annex.readyRings).handle;
    if (aql::isProxy(added)) return nullptr;
    annex.forKernel()->rings[annex.readyRings] = ringOf(added);
  }
  return annex.forKernel();
}

}  // namespace hipshot::publication
