// Reading MessagePack in place, one value at a time. Nothing is built for what is skipped, so the
// counts that damaged data claims cost no memory.

#pragma once

#include <optional>
#include <vector>

#include "code/bytes.hpp"

namespace hipshot::code {

// Each call takes the next value. If that is malformed or of another kind, the call throws
// hipErrorInvalidImage. Results point into the bytes that are read.
class MessagePackReader {
 public:
  // `subject` names the bytes in errors, as in "the code object's metadata".
  MessagePackReader(Bytes bytes, const char* subject) : rest_(bytes), subject_(subject) {}

  std::string_view text();
  uint64_t number();  // A boolean counts as 0 or 1.
  // These two return how many elements, or pairs of key and value, follow.
  uint32_t openList();
  uint32_t openMap();
  // Returns the value's encoding, with all that it contains.
  Bytes skip();

  Bytes rest() const { return rest_; }
  const char* subject() const { return subject_; }
  void expect(bool condition) const;

 private:
  struct Item;
  Item takeItem();

  Bytes rest_;
  const char* subject_;
};

// A map of a few members with text keys. A member that is asked for must exist, unless it says so.
class MessagePackMap {
 public:
  // Takes the reader's next value.
  explicit MessagePackMap(MessagePackReader& reader);

  std::optional<MessagePackReader> find(std::string_view key) const;
  MessagePackReader at(std::string_view key) const;

  std::string_view text(std::string_view key) const { return at(key).text(); }
  uint32_t number(std::string_view key) const;  // Larger ones are read with at().
  uint32_t numberOr(std::string_view key, uint32_t ifMissing) const;

  Bytes encoding() const { return encoding_; }

 private:
  struct Member {
    std::string_view key;
    Bytes value;
  };

  std::vector<Member> members_;
  Bytes encoding_;
  const char* subject_;
};

}  // namespace hipshot::code
