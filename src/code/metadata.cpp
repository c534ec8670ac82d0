#include "code/metadata.hpp"

#include <amd_comgr/amd_comgr.h>
#include <fmt/format.h>

#include <charconv>
#include <new>

namespace hipshot::code {
namespace {

void check(amd_comgr_status_t status) {
  if (status == AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES) throw std::bad_alloc();
  require(status == AMD_COMGR_STATUS_SUCCESS, hipErrorInvalidImage, kDamagedMetadata);
}

struct Executable {
  Executable() { check(amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data)); }
  Executable(const Executable&) = delete;
  ~Executable() { amd_comgr_release_data(data); }

  amd_comgr_data_t data{};
};

}  // namespace

MetadataNode MetadataNode::parse(Bytes map) {
  const std::string elf = elfOfMetadata(map);
  const Executable executable;
  check(amd_comgr_set_data(executable.data, elf.size(), elf.data()));
  amd_comgr_metadata_node_t root{};
  check(amd_comgr_get_data_metadata(executable.data, &root));
  return MetadataNode(root.handle);
}

MetadataNode::~MetadataNode() {
  if (handle_ != 0) amd_comgr_destroy_metadata({handle_});
}

std::optional<MetadataNode> MetadataNode::find(const char* key) const {
  amd_comgr_metadata_node_t value{};
  const amd_comgr_status_t status = amd_comgr_metadata_lookup({handle_}, key, &value);
  if (status == AMD_COMGR_STATUS_ERROR) return std::nullopt;
  check(status);
  return MetadataNode(value.handle);
}

MetadataNode MetadataNode::member(const char* key) const {
  std::optional<MetadataNode> value = find(key);
  if (!value) fail(hipErrorInvalidImage, fmt::format("the code object's metadata lacks {}", key));
  return std::move(*value);
}

std::string MetadataNode::text() const {
  size_t size = 0;  // with the closing null
  check(amd_comgr_get_metadata_string({handle_}, &size, nullptr));
  std::string value(size - 1, '\0');
  check(amd_comgr_get_metadata_string({handle_}, &size, value.data()));
  return value;
}

uint32_t MetadataNode::number() const {
  const std::string digits = text();
  if (digits == "true" || digits == "false") return digits == "true" ? 1 : 0;
  uint32_t value = 0;
  require(std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc{},
          hipErrorInvalidImage, kDamagedMetadata);
  return value;
}

std::string MetadataNode::text(const char* key) const { return member(key).text(); }

uint32_t MetadataNode::number(const char* key) const { return member(key).number(); }

uint32_t MetadataNode::numberOr(const char* key, uint32_t ifMissing) const {
  const std::optional<MetadataNode> value = find(key);
  return value ? value->number() : ifMissing;
}

size_t MetadataNode::size() const {
  size_t size = 0;
  check(amd_comgr_get_metadata_list_size({handle_}, &size));
  return size;
}

MetadataNode MetadataNode::operator[](size_t index) const {
  amd_comgr_metadata_node_t value{};
  check(amd_comgr_index_list_metadata({handle_}, index, &value));
  return MetadataNode(value.handle);
}

std::optional<MetadataNode> describeKernel(const MetadataIndex& index, std::string_view name) {
  const auto found = index.kernels.find(name);
  if (found == index.kernels.end()) return std::nullopt;
  return MetadataNode::parse(found->second);
}

}  // namespace hipshot::code
