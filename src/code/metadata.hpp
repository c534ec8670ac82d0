// What a code object's notes say about its kernels.

#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "code/message_pack.hpp"

namespace hipshot::code {

// Where the parts of a code object's notes lie. It points into them. Most kernels of a library are
// never used, so a kernel's description is read only when it is wanted.
struct MetadataIndex {
  // Throws hipErrorInvalidImage. A linked code object has a note for each of its parts.
  explicit MetadataIndex(std::span<const Bytes> notes);

  std::optional<MessagePackMap> describeKernel(std::string_view name) const;

  std::optional<std::string_view> isaName;  // Hand-written assembly often gives none.
  std::vector<std::string> printfEntries;
  std::unordered_map<std::string_view, Bytes> kernels;  // each one's map, by its name
};

}  // namespace hipshot::code
