// Where hipshot's files are, and ROCm's.

#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace hipshot::tools {

// A file among those that were installed, or built, with this executable.
std::filesystem::path installedLibrary(std::string_view name);
std::filesystem::path installedProgram(std::string_view name);

// hipshot's libamdhip64 of the newest ABI that is there. Throws std::runtime_error if none is.
std::filesystem::path newestHipshot();

// The stock that HIPSHOT_STOCK names, or else the one that the command was built beside. Throws
// std::runtime_error if the variable is wrong.
std::optional<std::filesystem::path> namedStock();

// namedStock(), or else the first one among the Python packages and the ROCm of this machine.
std::optional<std::filesystem::path> findStock();

}  // namespace hipshot::tools
