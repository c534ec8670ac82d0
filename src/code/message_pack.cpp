#include "code/message_pack.hpp"

#include <fmt/format.h>

#define MSGPACK_NO_BOOST
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>

namespace hipshot::code {
namespace {

// The parser keeps a stack of the open lists and maps, which this bounds.
struct DepthLimit : msgpack::null_visitor {
  static constexpr int kMostDepth = 32;  // A compiler's notes are five deep.

  // NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)
  bool start_array(uint32_t /*elements*/) { return ++depth <= kMostDepth; }
  bool start_map(uint32_t /*members*/) { return ++depth <= kMostDepth; }
  bool end_array() { return --depth >= 0; }
  bool end_map() { return --depth >= 0; }
  // NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

  int depth = 0;
};

}  // namespace

// Notes a scalar, or stops the parser behind the header of a list or map.
struct MessagePackReader::Item : msgpack::null_visitor {
  enum class Kind : uint8_t { Other, Text, Number, List, Map };

  // NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)
  bool visit_boolean(bool value) { return note(Kind::Number, value ? 1 : 0); }
  bool visit_positive_integer(uint64_t value) { return note(Kind::Number, value); }
  bool visit_str(const char* start, uint32_t size) {
    characters = start;
    return note(Kind::Text, size);
  }
  bool start_array(uint32_t elements) { return note(Kind::List, elements); }
  bool start_map(uint32_t members) { return note(Kind::Map, members); }
  // NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

  // Returns whether the parser is to go on.
  bool note(Kind found, uint64_t value) {
    kind = found;
    number = value;
    return !opens();
  }

  bool opens() const { return kind == Kind::List || kind == Kind::Map; }

  Kind kind = Kind::Other;  // also for malformed data
  uint64_t number = 0;      // the value, or the length of a text, list or map
  const char* characters = nullptr;
};

void MessagePackReader::expect(bool condition) const {
  if (!condition) fail(hipErrorInvalidImage, fmt::format("{} is damaged", subject_));
}

MessagePackReader::Item MessagePackReader::takeItem() {
  Item item;
  size_t taken = 0;
  msgpack::parse(reinterpret_cast<const char*>(rest_.data()), rest_.size(), taken, item);
  if (item.opens()) {
    // A parser that is stopped does not say where. The count is in the tag, or 2 or 4 bytes follow.
    const auto tag = static_cast<uint8_t>(rest_.front());
    taken = tag < 0xa0 ? 1 : 1 + (2 << (tag & 1));
  }
  rest_ = rest_.subspan(taken);
  return item;
}

std::string_view MessagePackReader::text() {
  const Item item = takeItem();
  expect(item.kind == Item::Kind::Text);
  return {item.characters, item.number};
}

uint64_t MessagePackReader::number() {
  const Item item = takeItem();
  expect(item.kind == Item::Kind::Number);
  return item.number;
}

uint32_t MessagePackReader::openList() {
  const Item item = takeItem();
  expect(item.kind == Item::Kind::List);
  return item.number;
}

uint32_t MessagePackReader::openMap() {
  const Item item = takeItem();
  expect(item.kind == Item::Kind::Map);
  return item.number;
}

Bytes MessagePackReader::skip() {
  DepthLimit limit;
  size_t taken = 0;
  expect(msgpack::parse(reinterpret_cast<const char*>(rest_.data()), rest_.size(), taken, limit));
  const Bytes value = rest_.first(taken);
  rest_ = rest_.subspan(taken);
  return value;
}

MessagePackMap::MessagePackMap(MessagePackReader& reader) : subject_(reader.subject()) {
  constexpr uint32_t kMostMembers = 1024;
  const Bytes start = reader.rest();
  const uint32_t count = reader.openMap();
  reader.expect(count <= kMostMembers);
  members_.resize(count);
  for (Member& member : members_) member = {reader.text(), reader.skip()};
  encoding_ = start.first(start.size() - reader.rest().size());
}

std::optional<MessagePackReader> MessagePackMap::find(std::string_view key) const {
  const auto found = std::ranges::find(members_, key, &Member::key);
  if (found == members_.end()) return std::nullopt;
  return MessagePackReader(found->value, subject_);
}

MessagePackReader MessagePackMap::at(std::string_view key) const {
  const std::optional<MessagePackReader> value = find(key);
  if (!value) fail(hipErrorInvalidImage, fmt::format("{} lacks {}", subject_, key));
  return *value;
}

uint32_t MessagePackMap::number(std::string_view key) const {
  MessagePackReader reader = at(key);
  const uint64_t value = reader.number();
  reader.expect(value <= UINT32_MAX);
  return value;
}

uint32_t MessagePackMap::numberOr(std::string_view key, uint32_t ifMissing) const {
  return find(key) ? number(key) : ifMissing;
}

}  // namespace hipshot::code
