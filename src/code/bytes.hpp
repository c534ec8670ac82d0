// Reading binary formats, whose sizes and offsets are not to be trusted.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.hpp"

namespace hipshot::code {

using Bytes = std::span<const std::byte>;

// The most that a bundle, once decompressed, or a code object, in a file or loaded, may take.
inline constexpr uint64_t kMostImageBytes = uint64_t{16} << 30;

// HIP passes images in memory without a size, so only their own headers say where they end. slice()
// checks that a part of such an image is mapped.
inline constexpr size_t kUnknownSize = size_t{1} << 46;
inline Bytes unsizedBytes(const void* start) {
  return {static_cast<const std::byte*>(start), kUnknownSize};
}

inline bool fitsWithin(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

// These throw hipErrorInvalidImage.
inline void requireSound(bool condition, const char* cause) {
  require(condition, hipErrorInvalidImage, cause);
}
void requireWithinLimit(uint64_t offset, uint64_t size);
Bytes slice(Bytes bytes, uint64_t offset, uint64_t size);

// As much of that part as there is.
Bytes sliceAtMost(Bytes bytes, uint64_t offset, uint64_t size);

inline std::string_view textOf(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Reads no further than the first difference.
inline bool startsWith(Bytes bytes, std::string_view magic) {
  return std::ranges::mismatch(magic, textOf(bytes)).in1 == magic.end();
}

// Reads unaligned little-endian fields, one after the other.
class FieldReader {
 public:
  explicit FieldReader(Bytes bytes, uint64_t offset = 0) : bytes_(bytes), offset_(offset) {}

  Bytes take(uint64_t size) {
    const Bytes field = slice(bytes_, offset_, size);
    offset_ += size;
    return field;
  }

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  uint64_t offset() const { return offset_; }

 private:
  Bytes bytes_;
  uint64_t offset_;
};

}  // namespace hipshot::code
