// Chooses the HIP runtime and the GPU that another program gets.

#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "process.hpp"

namespace hipshot::tools {

enum class Runtime { Hipshot, Stock };

constexpr std::string_view nameOf(Runtime runtime) {
  return runtime == Runtime::Hipshot ? "hipshot" : "stock";
}

// The emulator's options, or nothing for the machine's own GPUs.
using Emulation = std::optional<std::string>;

// A file in the lib folder beside this executable's folder.
std::filesystem::path installedLibrary(std::string_view name);

// The runtime's file. Throws std::runtime_error if the machine has no stock.
std::filesystem::path runtimeLibrary(Runtime runtime);

// The variables that put a program on that runtime. The user's own preloads come first, so that
// they can wrap the runtime, and then `wrappers`; any other libamdhip64 among them is dropped.
// Throws std::invalid_argument for bad emulator options and std::runtime_error for a missing file.
Environment preloadEnvironment(Runtime runtime, const Emulation& emulation,
                               std::span<const std::filesystem::path> wrappers = {});

// The same for a user's program, whose own copies of the runtime they set aside too.
Environment runtimeEnvironment(Runtime runtime, const Emulation& emulation,
                               std::span<const std::filesystem::path> wrappers = {});

}  // namespace hipshot::tools
