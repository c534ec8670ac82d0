// What stands between a code object's metadata notes and comgr, which trusts them.

#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "code/bytes.hpp"

namespace hipshot::code {

inline constexpr std::string_view kMetadataNoteOwner{"AMDGPU", sizeof "AMDGPU"};
inline constexpr uint32_t kMetadataNoteType = 32;

inline constexpr const char* kDamagedMetadata = "the code object's metadata is damaged";

// Where the parts of a code object's notes lie. It points into them.
struct MetadataIndex {
  // Throws hipErrorInvalidImage unless each note is MessagePack that comgr can take: a map with a
  // version, in which every key is a scalar. A linked code object has a note for each of its parts.
  explicit MetadataIndex(std::span<const Bytes> notes);

  std::optional<std::string_view> isaName;  // Hand-written assembly often gives none.
  std::vector<std::string> printfEntries;
  std::unordered_map<std::string_view, Bytes> kernels;  // each one's map, by its name
};

// An ELF file with this one note, which is how comgr takes MessagePack.
std::string elfOfMetadata(Bytes note);

}  // namespace hipshot::code
