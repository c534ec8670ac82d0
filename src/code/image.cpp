#include "code/image.hpp"

#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include "code/elf.hpp"
#include "code/target.hpp"

namespace hipshot::code {
namespace {

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kCompressedMagic = "CCOB";
constexpr std::string_view kSpirvMagic = "\x03\x02\x23\x07";
constexpr uint64_t kMostEntries = 1024;
constexpr uint64_t kMostIdBytes = 1024;

[[noreturn]] void refuseSpirv(const device::Isa& gpu) {
  refuseCode(fmt::format(
      "the device code is SPIR-V, which is not supported; compile it with --offload-arch={}",
      gpu.processor));
}

Bytes bestEntry(Bytes bundle, const device::Isa& gpu) {
  requireSound(startsWith(bundle, kBundleMagic),
               "the device code is neither an offload bundle nor an ELF code object");
  FieldReader header(bundle, kBundleMagic.size());
  uint64_t bestOffset = 0;
  uint64_t bestSize = 0;
  int bestScore = 0;
  bool hasSpirv = false;
  bool isWhole = true;
  std::string offered;
  const auto entries = header.read<uint64_t>();
  requireSound(entries <= kMostEntries, "the offload bundle claims more than 1,024 entries");
  for (uint64_t entry = 0; entry < entries; ++entry) {
    const auto offset = header.read<uint64_t>();
    const auto size = header.read<uint64_t>();
    const auto idBytes = header.read<uint64_t>();
    requireSound(idBytes <= kMostIdBytes, "an entry of the offload bundle has too long a name");
    const std::string_view id = textOf(header.take(idBytes));
    hasSpirv |= id.find("spirv") != std::string_view::npos;
    const std::optional<std::string_view> target = targetIn(id);
    if (!target) continue;
    isWhole &= fitsWithin(offset, size, bundle.size());
    offered.append(offered.empty() ? "" : ", ").append(*target);
    if (const int score = suitability(*target, gpu); score > bestScore) {
      bestOffset = offset;
      bestSize = size;
      bestScore = score;
    }
  }
  if (bestScore > 0) {
    const Bytes best = slice(bundle, bestOffset, bestSize);
    requireSound(isWhole, "the offload bundle is cut short");
    return best;
  }
  if (hasSpirv) refuseSpirv(gpu);
  refuseTargets(offered.empty() ? "no GPU" : offered, gpu);
}

struct Compressed {
  enum class Method : uint16_t { Zlib, Zstd };
  static constexpr const char* kDamaged = "the compressed offload bundle is damaged";

  explicit Compressed(Bytes packed) {
    FieldReader header(packed, kCompressedMagic.size());
    const auto version = header.read<uint16_t>();
    method = header.read<Method>();
    requireSound(version >= 1 && version <= 3 && method <= Method::Zstd,
                 "the offload bundle is compressed in an unknown way");
    const auto readSize = [&] {
      return version == 3 ? header.read<uint64_t>() : header.read<uint32_t>();
    };
    const uint64_t totalBytes = version == 1 ? 0 : readSize();
    rawBytes = readSize();
    requireWithinLimit(0, rawBytes);
    header.take(sizeof(uint64_t));  // a hash
    // zstd's bound is above zlib's.
    stream = version == 1 ? sliceAtMost(packed, header.offset(), ZSTD_compressBound(rawBytes))
                          : slice(packed, header.offset(), totalBytes - header.offset());
    requireSound(mayHoldRawBytes(), kDamaged);
  }

  // Checked before that much memory is allocated.
  bool mayHoldRawBytes() const {
    constexpr uint64_t kBestZlibRatio = 1032;
    constexpr uint64_t kBestZstdRatio = 32768;
    return rawBytes / (method == Method::Zlib ? kBestZlibRatio : kBestZstdRatio) <= stream.size();
  }

  // Whether the stream held exactly rawBytes. Both libraries find its end by themselves.
  bool expandInto(std::byte* raw) const {
    if (method == Method::Zlib) {
      uLongf size = rawBytes;
      return uncompress(reinterpret_cast<Bytef*>(raw), &size,
                        reinterpret_cast<const Bytef*>(stream.data()), stream.size()) == Z_OK &&
             size == rawBytes;
    }
    const size_t frameBytes = ZSTD_findFrameCompressedSize(stream.data(), stream.size());
    return ZSTD_isError(frameBytes) == 0 &&
           ZSTD_decompress(raw, rawBytes, stream.data(), frameBytes) == rawBytes;
  }

  Method method;
  uint64_t rawBytes;
  Bytes stream;
};

}  // namespace

Image Image::select(Bytes packed, const device::Isa& gpu) {
  if (isElf(packed)) return Image(checkedElf(packed));
  if (startsWith(packed, kSpirvMagic)) refuseSpirv(gpu);
  if (!startsWith(packed, kCompressedMagic)) return Image(checkedElf(bestEntry(packed, gpu)));

  const Compressed compressed(packed);
  const auto raw = std::make_unique_for_overwrite<std::byte[]>(compressed.rawBytes);
  requireSound(compressed.expandInto(raw.get()), Compressed::kDamaged);
  return Image(checkedElf(bestEntry({raw.get(), compressed.rawBytes}, gpu))).owned();
}

Image Image::owned() && {
  if (!storage_) {
    storage_ = std::make_unique_for_overwrite<std::byte[]>(elf_.size());
    std::memcpy(storage_.get(), elf_.data(), elf_.size());
    elf_ = {storage_.get(), elf_.size()};
  }
  return std::move(*this);
}

void refuseCode(const std::string& cause) { fail(hipErrorNoBinaryForGpu, cause); }

void refuseTargets(std::string_view offered, const device::Isa& gpu) {
  refuseCode(
      fmt::format("the device code is for {}, but the GPU is {}; compile it with --offload-arch={}",
                  offered, gpu.target, gpu.processor));
}

}  // namespace hipshot::code
