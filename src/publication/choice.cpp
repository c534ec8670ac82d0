#include "publication/choice.hpp"

#include "base/settings.hpp"
#include "publication/device_publication.hpp"

namespace hipshot::publication {

std::unique_ptr<Publication> chosen() {
  static const bool isByGpu = chosenSetting("HIPSHOT_PUBLISH", {"host", "device"}) == 1;
  if (isByGpu) return std::make_unique<DevicePublication>();
  return std::make_unique<HostCopy>();
}

}  // namespace hipshot::publication
