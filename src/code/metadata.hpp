// What a code object says about its kernels, read through comgr.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "code/bytes.hpp"

namespace hipshot::code {

// A map, list or scalar of the metadata. One of another kind than expected, or a missing member,
// is hipErrorInvalidImage.
class MetadataNode {
 public:
  // `notes` are MessagePack documents, which comgr merges.
  static MetadataNode rootOf(std::span<const Bytes> notes);
  MetadataNode(MetadataNode&& other) noexcept : handle_(std::exchange(other.handle_, 0)) {}
  ~MetadataNode();

  std::optional<MetadataNode> find(const char* key) const;
  std::string text(const char* key) const;
  uint32_t number(const char* key) const;
  uint32_t numberOr(const char* key, uint32_t ifMissing) const;  // takes booleans too

  std::string text() const;  // of a scalar

  size_t size() const;
  MetadataNode operator[](size_t index) const;

 private:
  explicit MetadataNode(uint64_t handle) : handle_(handle) {}
  MetadataNode member(const char* key) const;
  uint32_t number() const;

  uint64_t handle_;
};

// Finds kernels by name. Each call to comgr allocates and most kernels of a library are never used,
// so it reads names alone, and only as far as it must.
class Metadata {
 public:
  explicit Metadata(std::span<const Bytes> notes);

  std::optional<std::string> isaName() const;  // Hand-written assembly often gives none.
  size_t kernelCount() const { return kernels_ ? kernels_->size() : 0; }
  std::optional<MetadataNode> findKernel(const std::string& name);
  std::vector<std::string> printfEntries() const;

 private:
  MetadataNode root_;
  std::optional<MetadataNode> kernels_;
  size_t indexed_ = 0;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace hipshot::code
