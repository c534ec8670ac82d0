#include "publication/choice.hpp"

#include <fmt/format.h>

#include <atomic>

#include "base/settings.hpp"
#include "publication/device_publication.hpp"
#include "publication/pm4_publication.hpp"

namespace hipshot::publication {
namespace {

enum class Way : uint8_t { Host, Device, Pm4 };

std::unique_ptr<Publication> pm4IfSupported(const device::Isa& isa) {
  if (pm4::isSupportedOn(isa)) return std::make_unique<Pm4Publication>();
  static constinit std::atomic_flag isReported;
  if (!isReported.test_and_set()) {
    report(
        fmt::format("HIPSHOT_PUBLISH=pm4 is for gfx10.3, gfx11 and gfx11.5, so the host publishes "
                    "AQL packets on this {}",
                    isa.processor));
  }
  return std::make_unique<HostCopy>();
}

}  // namespace

std::unique_ptr<Publication> chosen(const device::Device& home) {
  static const auto way =
      static_cast<Way>(chosenSetting("HIPSHOT_PUBLISH", {"host", "device", "pm4"}).value_or(0));
  if (way == Way::Device) return std::make_unique<DevicePublication>();
  if (way == Way::Pm4) return pm4IfSupported(home.isa);
  return std::make_unique<HostCopy>();
}

}  // namespace hipshot::publication
