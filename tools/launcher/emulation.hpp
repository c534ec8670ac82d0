// What the command knows of the emulator, which a build may leave out.

#pragma once

#include <stdexcept>
#include <string_view>

#include "emulator/options.hpp"

namespace hipshot::tools {

inline constexpr std::string_view kEmulatorLibrary = "libhipshot-emulator.so";

// Throws std::invalid_argument, with the reason.
inline emulator::Options parseEmulatorOptions([[maybe_unused]] std::string_view text) {
#if HIPSHOT_HAS_EMULATOR
  return emulator::parseOptions(text);
#else
  throw std::invalid_argument("this build has no emulator; configure it with HIPSHOT_EMULATOR=ON");
#endif
}

}  // namespace hipshot::tools
