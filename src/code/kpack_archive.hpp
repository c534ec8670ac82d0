// The format of kpack archives, which docs/code-objects.md describes.

#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "code/object_file.hpp"

namespace hipshot::code {

// What a binary holds in place of its device code. It points into the bytes that it is read from.
struct KpackReference {
  // Throws hipErrorInvalidImage. Other data may follow.
  explicit KpackReference(Bytes encoding);

  std::string_view binaryName;  // as the archives know it
  std::vector<std::string_view> searchPaths;
};

// An archive's table of contents. It points into the archive, and any thread may read it.
class KpackArchive {
 public:
  // Throws hipErrorInvalidImage, as extract() does for a damaged entry.
  explicit KpackArchive(Bytes file);

  // The code of one translation unit, such as "lib/libfoo.so#3", for exactly that target.
  std::optional<OwnedBytes> extract(std::string_view unit, std::string_view target) const;

 private:
  std::unordered_map<std::string_view, Bytes> units_;  // each one's map from targets to entries
  std::vector<Bytes> payloads_;                        // by ordinal
  bool isCompressed_ = false;
};

}  // namespace hipshot::code
