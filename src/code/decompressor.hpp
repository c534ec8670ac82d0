// zlib and zstd, on data whose stated sizes are not to be trusted.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "code/object_file.hpp"

namespace hipshot::code {

// Reads a compressed stream from front to back, and keeps only the method's window of it. Any fault
// is hipErrorInvalidImage, with `damaged` as its cause.
class Decompressor {
 public:
  enum class Method : uint16_t { Zlib, Zstd };

  // Where the stream lies. `container` may be of unknown size, and is touched only where it is
  // read.
  struct Source {
    Bytes container;
    uint64_t start;
    std::optional<uint64_t> end;
  };

  // A size that the stream is too short to reach is refused here, before memory is spent on it.
  Decompressor(const Source& source, Method method, uint64_t rawBytes, const char* damaged);
  ~Decompressor();

  void readInto(std::span<std::byte> raw);
  void skipTo(uint64_t offset);
  // Reads on to the end, unless there is neither a checksum nor a cut to be found there.
  void verify();

  // The result lasts until the next call.
  Bytes take(size_t size);

  template <class T>
  T read() {
    T value;
    readInto(as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  class Codec;

 private:
  // Returns how much of `raw` it has filled.
  size_t step(std::span<std::byte> raw);

  const Source source_;
  const uint64_t rawBytes_;
  const char* const damaged_;
  std::unique_ptr<Codec> codec_;
  bool needsEnd_ = true;

  uint64_t nextInput_;  // where `input_` ends in the container
  Bytes input_;
  uint64_t offset_ = 0;
  bool hasEnded_ = false;
  std::vector<std::byte> taken_;
};

// One whole zstd frame, which must hold exactly `rawBytes`.
OwnedBytes decompressZstd(Bytes frame, uint64_t rawBytes, const char* damaged);

}  // namespace hipshot::code
