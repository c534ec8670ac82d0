// Chooses the HIP runtime and the GPU that another program gets.

#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "installation.hpp"
#include "process.hpp"

namespace hipshot::tools {

enum class Runtime { Hipshot, Stock };

constexpr std::string_view nameOf(Runtime runtime) {
  return runtime == Runtime::Hipshot ? "hipshot" : "stock";
}

// The emulator's options, or nothing for the machine's own GPUs.
using Emulation = std::optional<std::string>;

// The runtime's file, where no program has a say. Throws std::runtime_error if there is none.
std::filesystem::path runtimeLibrary(Runtime runtime);

// The variables that put a user's program and its children on that runtime. The user's own preloads
// come first, so that they can wrap the runtime, and then `wrappers`; any libamdhip64 among them is
// dropped. Throws std::invalid_argument for bad emulator options and std::runtime_error for a
// missing file.
Environment runtimeEnvironment(Runtime runtime, const Emulation& emulation,
                               std::span<const std::filesystem::path> wrappers = {});

// The same for hipshot-probe, which has no ROCm of its own. It gets runtimeLibrary(), and the ROCr
// that lies beside stock.
Environment probeEnvironment(Runtime runtime, const Emulation& emulation);

}  // namespace hipshot::tools
