#include "trace/activity.hpp"

#include "base/utility.hpp"
#include "trace/names.hpp"

namespace hipshot::trace {
namespace {

using Kind = Activity::Kind;

Activity transferOf(Kind kind, const device::Device& device, size_t bytes) {
  return {.size = bytes, .device = static_cast<uint8_t>(device.ordinal), .kind = kind};
}

Kind kindOf(const work::Copy& copy) {
  const auto isOnHost = [](const work::Region& side) {
    return side.owner < 0 && side.reach != work::Reach::Local;
  };
  if (isOnHost(copy.to)) return Kind::Download;
  return isOnHost(copy.from) ? Kind::Upload : Kind::DeviceCopy;
}

}  // namespace

Activity activityOf(const code::Kernel& kernel, uint64_t workgroups, uint32_t workgroupSize) {
  NameId name = kernel.tracedName.load(std::memory_order_relaxed);
  if (name == 0) kernel.tracedName = name = nameIdOf(kernel.name);
  return {.size = workgroups,
          .kernel = name,
          .workgroupSize = static_cast<uint16_t>(workgroupSize),
          .device = static_cast<uint8_t>(kernel.device->ordinal)};
}

Activity activityOf(const work::Operation& operation) {
  return std::visit(
      Overloaded{
          [](const work::KernelLaunch& launch) {
            const auto [x, y, z] = launch.geometry.blocks;
            const auto [width, height, depth] = launch.geometry.blockSize;
            return activityOf(*launch.kernel, uint64_t{x} * y * z, width * height * depth);
          },
          [](const work::Copy& copy) {
            return transferOf(kindOf(copy), *copy.device, copy.extent.bytes());
          },
          [](const work::Fill& fill) {
            return transferOf(Kind::Fill, *fill.device, fill.extent.bytes());
          },
          [](const work::WordAccesses& words) {
            size_t bytes = 0;
            for (const work::WordAccess& access : words.accesses) bytes += access.bytes;
            return transferOf(Kind::WordAccess, *words.device, bytes);
          },
          [](const auto&) -> Activity { fail(hipErrorUnknown, "this operation is not for a GPU"); },
      },
      operation);
}

}  // namespace hipshot::trace
