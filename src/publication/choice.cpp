#include "publication/choice.hpp"

#include <fmt/format.h>

#include <atomic>

#include "device/silicon.hpp"
#include "publication/device_publication.hpp"
#include "publication/pm4_publication.hpp"
#include "publication/way_of_gpu.hpp"

namespace hipshot::publication {
namespace {

std::unique_ptr<Publication> pm4IfSupported(device::Device& gpu) {
  if (pm4::isSupportedOn(device::isaOfSilicon(gpu))) return std::make_unique<Pm4Publication>();
  static constinit std::atomic_flag isReported;
  if (!isReported.test_and_set()) {
    report(
        fmt::format("HIPSHOT_PUBLISH=pm4 is for gfx10.3, gfx11 and gfx11.5, so the host publishes "
                    "AQL packets on this {}{}",
                    gpu.isa.processor,
                    pm4::isSupportedOn(gpu.isa) ? ", which amdgpu does not report as one" : ""));
  }
  return std::make_unique<HostCopy>();
}

}  // namespace

std::unique_ptr<Publication> chosen(device::Device& home) {
  const Way way = wayOf(home);
  if (way == Way::Device) return std::make_unique<DevicePublication>();
  if (way == Way::Pm4) return pm4IfSupported(home);
  return std::make_unique<HostCopy>();
}

}  // namespace hipshot::publication
