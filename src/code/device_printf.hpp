#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace hipshot::code {

// The largest width of a conversion, and precision of a number.
inline constexpr int kMostPrintfFieldBytes = 65536;

// The text of one call to printf on the GPU. `words` hold the format and then the arguments: one
// word for each number, and each string itself, padded to whole words. The text ends where the
// arguments run out or a conversion is unknown or too wide.
std::string formatDevicePrintf(std::span<const uint64_t> words);

}  // namespace hipshot::code
