// What a code object says about its kernels, read through comgr.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "code/metadata_note.hpp"

namespace hipshot::code {

// A map, list or scalar of the metadata. One of another kind than expected, or a missing member,
// is hipErrorInvalidImage.
class MetadataNode {
 public:
  // `map` is MessagePack that a MetadataIndex has checked.
  static MetadataNode parse(Bytes map);
  MetadataNode(MetadataNode&& other) noexcept : handle_(std::exchange(other.handle_, 0)) {}
  ~MetadataNode();

  std::optional<MetadataNode> find(const char* key) const;
  std::string text(const char* key) const;
  uint32_t number(const char* key) const;
  uint32_t numberOr(const char* key, uint32_t ifMissing) const;  // takes booleans too

  size_t size() const;
  MetadataNode operator[](size_t index) const;

 private:
  explicit MetadataNode(uint64_t handle) : handle_(handle) {}
  MetadataNode member(const char* key) const;
  std::string text() const;
  uint32_t number() const;

  uint64_t handle_;
};

// comgr keeps ten times the size of what it parses, and most kernels of a library are never used.
// So it is given one kernel's description at a time, when that kernel is wanted.
std::optional<MetadataNode> describeKernel(const MetadataIndex& index, std::string_view name);

}  // namespace hipshot::code
