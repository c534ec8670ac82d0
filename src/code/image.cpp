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

[[noreturn]] void refuseSpirv(const device::Isa& gpu) {
  refuseCode(fmt::format(
      "the device code is SPIR-V, which is not supported; compile it with --offload-arch={}",
      gpu.processor));
}

Bytes bestEntry(Bytes bundle, const device::Isa& gpu) {
  require(startsWith(bundle, kBundleMagic), hipErrorInvalidImage,
          "the device code is neither an offload bundle nor an ELF code object");
  FieldReader header(bundle, kBundleMagic.size());
  Bytes best;
  int bestScore = 0;
  bool hasSpirv = false;
  std::string offered;
  for (auto left = header.read<uint64_t>(); left > 0; --left) {
    const auto offset = header.read<uint64_t>();
    const auto size = header.read<uint64_t>();
    const std::string_view id = textOf(header.take(header.read<uint64_t>()));
    hasSpirv |= id.find("spirv") != std::string_view::npos;
    const std::optional<std::string_view> target = targetIn(id);
    if (!target) continue;
    offered.append(offered.empty() ? "" : ", ").append(*target);
    if (const int score = suitability(*target, gpu); score > bestScore) {
      best = slice(bundle, offset, size);
      bestScore = score;
    }
  }
  if (bestScore > 0) return best;
  if (hasSpirv) refuseSpirv(gpu);
  refuseTargets(offered.empty() ? "no GPU" : offered, gpu);
}

struct Compressed {
  enum class Method : uint16_t { Zlib, Zstd };

  explicit Compressed(Bytes packed) {
    FieldReader header(packed, kCompressedMagic.size());
    const auto version = header.read<uint16_t>();
    method = header.read<Method>();
    require(version >= 1 && version <= 3 && method <= Method::Zstd, hipErrorInvalidImage,
            "the offload bundle is compressed in an unknown way");
    const auto readSize = [&] {
      return version == 3 ? header.read<uint64_t>() : header.read<uint32_t>();
    };
    const uint64_t totalBytes = version == 1 ? packed.size() : readSize();
    rawBytes = readSize();
    header.take(sizeof(uint64_t));  // a hash
    stream = slice(packed, header.offset(), totalBytes - header.offset());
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
  require(compressed.expandInto(raw.get()), hipErrorInvalidImage,
          "the compressed offload bundle is damaged");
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
