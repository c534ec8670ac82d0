#include "channel/run_ahead.hpp"

#include "base/settings.hpp"

namespace hipshot::channel {

RunAhead::Budget& RunAhead::Budget::ofProcess() {
  constexpr size_t kKiB = 1024;
  constexpr size_t kMostKiB = size_t{1} << 30;
  static Budget budget{
      kKiB * numberSetting("HIPSHOT_RUN_AHEAD_KIB", 1, kMostKiB).value_or(kDefaultLimit / kKiB)};
  return budget;
}

}  // namespace hipshot::channel
