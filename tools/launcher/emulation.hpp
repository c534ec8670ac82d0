// What the command knows of the emulator, which a package lacks and a build may leave out.

#pragma once

#include <stdexcept>
#include <string_view>

#include "emulator/options.hpp"
#include "installation.hpp"

namespace hipshot::tools {

inline constexpr std::string_view kEmulatorLibrary = "libhipshot-emulator.so";

// Throws std::invalid_argument, with the reason.
inline emulator::Options parseEmulatorOptions([[maybe_unused]] std::string_view text) {
#if HIPSHOT_HAS_EMULATOR
  if (std::filesystem::exists(installedLibrary(kEmulatorLibrary))) {
    return emulator::parseOptions(text);
  }
#endif
  throw std::invalid_argument(
      "this installation has no emulator; build from source with HIPSHOT_EMULATOR=ON");
}

}  // namespace hipshot::tools
