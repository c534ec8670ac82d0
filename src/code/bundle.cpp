#include "code/bundle.hpp"

#include <fmt/format.h>

#include "code/decompressor.hpp"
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

struct Entry {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// `header` is a FieldReader or a Decompressor, and stands behind the bundle's magic.
template <class Reader>
Entry bestEntry(Reader& header, uint64_t bundleBytes, const device::Isa& gpu) {
  Entry best;
  int bestScore = 0;
  bool hasSpirv = false;
  bool isWhole = true;
  std::string offered;
  const auto entries = header.template read<uint64_t>();
  requireSound(entries <= kMostEntries, "the offload bundle claims more than 1,024 entries");
  for (uint64_t left = entries; left > 0; --left) {
    const auto entry = header.template read<Entry>();
    const auto idBytes = header.template read<uint64_t>();
    requireSound(idBytes <= kMostIdBytes, "an entry of the offload bundle has too long a name");
    const std::string_view id = textOf(header.take(idBytes));
    hasSpirv |= id.find("spirv") != std::string_view::npos;
    const std::optional<std::string_view> target = targetIn(id);
    if (!target) continue;
    isWhole &= fitsWithin(entry.offset, entry.size, bundleBytes);
    offered.append(offered.empty() ? "" : ", ").append(*target);
    if (const int score = suitability(*target, gpu); score > bestScore) {
      best = entry;
      bestScore = score;
    }
  }
  if (bestScore > 0) {
    requireWithinLimit(best.offset, best.size);
    requireSound(isWhole, "the offload bundle is cut short");
    return best;
  }
  if (hasSpirv) refuseSpirv(gpu);
  refuseTargets(offered.empty() ? "no GPU" : offered, gpu);
}

// All of a bundle's entries are compressed as one stream, which for a library is gigabytes long.
// Those before the wanted one are dropped as they come, and those after it are not read.
ObjectFile unpackCompressed(Bytes packed, const device::Isa& gpu) {
  FieldReader header(packed, kCompressedMagic.size());
  const auto version = header.read<uint16_t>();
  const auto method = header.read<Decompressor::Method>();
  requireSound(version >= 1 && version <= 3 && method <= Decompressor::Method::Zstd,
               "the offload bundle is compressed in an unknown way");
  const auto readSize = [&] {
    return version == 3 ? header.read<uint64_t>() : header.read<uint32_t>();
  };
  const std::optional<uint64_t> end = version == 1 ? std::nullopt : std::optional(readSize());
  const uint64_t rawBytes = readSize();
  header.take(sizeof(uint64_t));  // a hash

  Decompressor bundle({packed, header.offset(), end}, method, rawBytes,
                      "the compressed offload bundle is damaged");
  requireSound(startsWith(bundle.take(kBundleMagic.size()), kBundleMagic),
               "the compressed device code is no offload bundle");
  const Entry entry = bestEntry(bundle, rawBytes, gpu);
  bundle.skipTo(entry.offset);
  OwnedBytes object(entry.size);
  bundle.readInto(object.bytes());
  bundle.verify();
  return ObjectFile(std::move(object));
}

}  // namespace

ObjectFile unpack(Bytes packed, const device::Isa& gpu) {
  if (isElf(packed)) return ObjectFile(packed);
  if (startsWith(packed, kSpirvMagic)) refuseSpirv(gpu);
  if (startsWith(packed, kCompressedMagic)) return unpackCompressed(packed, gpu);
  requireSound(startsWith(packed, kBundleMagic),
               "the device code is neither an offload bundle nor an ELF code object");
  FieldReader header(packed, kBundleMagic.size());
  const Entry entry = bestEntry(header, packed.size(), gpu);
  return ObjectFile(slice(packed, entry.offset, entry.size));
}

}  // namespace hipshot::code
