#include "code/kpack_archive.hpp"

#include "code/decompressor.hpp"
#include "code/message_pack.hpp"

namespace hipshot::code {
namespace {

constexpr const char* kTable = "the kpack archive's table of contents";
constexpr const char* kDamagedEntry = "an entry of the kpack archive is damaged";

std::vector<Bytes> blobsIn(Bytes file, const MessagePackMap& table) {
  std::vector<Bytes> blobs;
  MessagePackReader list = table.at("blobs");
  for (uint32_t left = list.openList(); left > 0; --left) {
    const MessagePackMap blob(list);
    blobs.push_back(slice(file, blob.at("offset").number(), blob.at("size").number()));
  }
  return blobs;
}

std::vector<Bytes> framesIn(Bytes file, const MessagePackMap& table) {
  std::vector<Bytes> frames;
  FieldReader region(slice(file, table.at("zstd_offset").number(), table.at("zstd_size").number()));
  for (auto left = region.read<uint32_t>(); left > 0; --left) {
    frames.push_back(region.take(region.read<uint32_t>()));
    requireSound(!frames.back().empty(), kDamagedEntry);
  }
  return frames;
}

}  // namespace

KpackReference::KpackReference(Bytes encoding) {
  MessagePackReader reader(encoding, "the binary's reference to its kpack archives");
  const MessagePackMap reference(reader);
  binaryName = reference.text("kernel_name");
  MessagePackReader paths = reference.at("kpack_search_paths");
  for (uint32_t left = paths.openList(); left > 0; --left) searchPaths.push_back(paths.text());
}

KpackArchive::KpackArchive(Bytes file) {
  constexpr std::string_view kMagic = "KPAK";
  requireSound(startsWith(file, kMagic), "the file is no kpack archive");
  requireWithinLimit(0, file.size());
  FieldReader header(file, kMagic.size());
  requireSound(header.read<uint32_t>() == 1, "the kpack archive has a version other than 1");
  MessagePackReader reader(sliceAtMost(file, header.read<uint64_t>(), file.size()), kTable);
  const MessagePackMap table(reader);

  const std::string_view scheme = table.text("compression_scheme");
  isCompressed_ = scheme == "zstd-per-kernel";
  requireSound(isCompressed_ || scheme == "none",
               "the kpack archive is compressed in an unknown way");
  payloads_ = isCompressed_ ? framesIn(file, table) : blobsIn(file, table);

  MessagePackReader contents = table.at("toc");
  for (uint32_t left = contents.openMap(); left > 0; --left) {
    const std::string_view unit = contents.text();
    units_.emplace(unit, contents.skip());
  }
}

std::optional<OwnedBytes> KpackArchive::extract(std::string_view unit,
                                                std::string_view target) const {
  const auto found = units_.find(unit);
  if (found == units_.end()) return std::nullopt;
  MessagePackReader targets(found->second, kTable);
  std::optional<MessagePackReader> encoding = MessagePackMap(targets).find(target);
  if (!encoding) return std::nullopt;

  const MessagePackMap entry(*encoding);
  const uint32_t ordinal = entry.number("ordinal");
  const uint64_t rawBytes = entry.at("original_size").number();
  requireSound(ordinal < payloads_.size(), kDamagedEntry);
  const Bytes payload = payloads_[ordinal];
  if (isCompressed_) return decompressZstd(payload, rawBytes, kDamagedEntry);
  requireSound(payload.size() == rawBytes, kDamagedEntry);
  return OwnedBytes::copyOf(payload);
}

}  // namespace hipshot::code
