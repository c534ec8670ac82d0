// Small operations on text that other programs print or read.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace hipshot::tools {

std::string_view trimmed(std::string_view text);

// The views point into `text`.
std::vector<std::string_view> linesOf(std::string_view text);

// A C++ function's qualified name, from its symbol. Any other name stays as it is.
std::string withoutSignature(const std::string& symbol);

// Throws std::system_error.
void writeFile(const std::filesystem::path& path, std::string_view text);

// Puts a backslash before each of the `special` characters.
std::string escaped(std::string_view text, std::string_view special);

// Fit for element content and quoted attributes. Bytes that XML cannot carry, being control
// characters or not UTF-8, are spelt as \xNN.
std::string xmlEscaped(std::string_view text);

}  // namespace hipshot::tools
