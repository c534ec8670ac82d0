#include "code/decompressor.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <new>

namespace hipshot::code {

class Decompressor::Codec {
 public:
  struct Progress {
    size_t consumed;
    size_t produced;
    bool hasEnded;
  };

  Codec() = default;
  Codec(const Codec&) = delete;
  virtual ~Codec() = default;

  // Nothing if the stream is damaged.
  virtual std::optional<Progress> expand(Bytes input, std::span<std::byte> raw) = 0;
};

namespace {

using Method = Decompressor::Method;

// Of input and of output, in one step.
constexpr size_t kStepBytes = size_t{128} << 10;

uint64_t leastStreamBytes(Method method, uint64_t rawBytes) {
  constexpr uint64_t kBestZlibRatio = 1032;
  constexpr uint64_t kBestZstdRatio = 32768;
  requireWithinLimit(0, rawBytes);
  return rawBytes / (method == Method::Zlib ? kBestZlibRatio : kBestZstdRatio);
}

class ZlibCodec final : public Decompressor::Codec {
 public:
  ZlibCodec() {
    if (inflateInit(&stream_) != Z_OK) throw std::bad_alloc();
  }
  ~ZlibCodec() override { inflateEnd(&stream_); }

  std::optional<Progress> expand(Bytes input, std::span<std::byte> raw) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(raw.data());
    stream_.avail_out = raw.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) return std::nullopt;
    return Progress{input.size() - stream_.avail_in, raw.size() - stream_.avail_out,
                    status == Z_STREAM_END};
  }

 private:
  z_stream stream_{};
};

class ZstdCodec final : public Decompressor::Codec {
 public:
  ZstdCodec() {
    if (!context_) throw std::bad_alloc();
    // The window takes memory only as far as it is filled.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

  std::optional<Progress> expand(Bytes input, std::span<std::byte> raw) override {
    ZSTD_inBuffer from = {input.data(), input.size(), 0};
    ZSTD_outBuffer to = {raw.data(), raw.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(status) != 0) return std::nullopt;
    return Progress{from.pos, to.pos, status == 0};
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

// Whether a frame states this size, and ends without a checksum.
bool isUncheckedFrameOf(Bytes frame, uint64_t rawBytes) {
  constexpr size_t kDescriptorOffset = 4;
  constexpr std::byte kHasChecksum{4};
  return frame.size() > kDescriptorOffset &&
         ZSTD_getFrameContentSize(frame.data(), frame.size()) == rawBytes &&
         (frame[kDescriptorOffset] & kHasChecksum) == std::byte{};
}

}  // namespace

Decompressor::Decompressor(const Source& source, Method method, uint64_t rawBytes,
                           const char* damaged)
    : source_(source), rawBytes_(rawBytes), damaged_(damaged), nextInput_(source.start) {
  const uint64_t leastEnd = source.start + leastStreamBytes(method, rawBytes);
  const uint64_t end = source.end.value_or(leastEnd);
  requireSound(end >= leastEnd, damaged);
  slice(source.container, end - 1, 1);
  if (method == Method::Zlib) {
    codec_ = std::make_unique<ZlibCodec>();
  } else {
    constexpr size_t kLongestFrameHeader = 18;
    codec_ = std::make_unique<ZstdCodec>();
    const Bytes header = sliceAtMost(source.container, source.start, kLongestFrameHeader);
    needsEnd_ = !source.end || !isUncheckedFrameOf(header, rawBytes);
  }
}

Decompressor::~Decompressor() = default;

size_t Decompressor::step(std::span<std::byte> raw) {
  requireSound(!hasEnded_, damaged_);
  if (input_.empty()) {
    const uint64_t left = source_.end.value_or(UINT64_MAX) - nextInput_;
    input_ = sliceAtMost(source_.container, nextInput_, std::min(left, kStepBytes));
    nextInput_ += input_.size();
  }
  const auto progress = codec_->expand(input_, raw.first(std::min(raw.size(), kStepBytes)));
  if (!progress || (progress->consumed == 0 && progress->produced == 0 && !progress->hasEnded)) {
    fail(hipErrorInvalidImage, damaged_);
  }
  input_ = input_.subspan(progress->consumed);
  offset_ += progress->produced;
  hasEnded_ = progress->hasEnded;
  requireSound(offset_ <= rawBytes_, damaged_);
  return progress->produced;
}

void Decompressor::readInto(std::span<std::byte> raw) {
  while (!raw.empty()) raw = raw.subspan(step(raw));
}

Bytes Decompressor::take(size_t size) {
  taken_.resize(size);
  readInto(taken_);
  return taken_;
}

void Decompressor::skipTo(uint64_t offset) {
  requireSound(offset >= offset_, damaged_);
  while (offset_ < offset) take(std::min(offset - offset_, kStepBytes));
}

void Decompressor::verify() {
  if (!needsEnd_) return;
  skipTo(rawBytes_);
  for (std::byte excess{}; !hasEnded_;) step({&excess, 1});
}

OwnedBytes decompressZstd(Bytes frame, uint64_t rawBytes, const char* damaged) {
  requireSound(frame.size() >= leastStreamBytes(Method::Zstd, rawBytes), damaged);
  OwnedBytes raw(rawBytes);
  requireSound(ZSTD_decompress(raw.data.get(), rawBytes, frame.data(), frame.size()) == rawBytes,
               damaged);
  return raw;
}

}  // namespace hipshot::code
