// The bookkeeping of a pool: which ranges of its segments are taken, and which are free for whom.
// It touches no memory and asks no GPU; memory_pool.hpp has the policy.
//
// A free range is either pending, while work in one stream may still use it, or idle. Neighbours
// are merged if both are idle or both pend in the same stream.
//
// Time:      each call is logarithmic in the number of ranges, amortised, unless it says otherwise.
// Errors:    only add() and take() allocate. If they throw, nothing has changed.
// Threading: its owner's lock guards it.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

namespace hipshot::pool {

class Ranges {
 public:
  // One allocation from the driver. No range crosses its ends.
  using Segment = std::span<std::byte>;
  // Only its identity counts. Null stands for no stream, which is where idle ranges belong.
  using Stream = const void*;

  // The place in a stream's work up to which a range may be in use. Tickets grow along a stream.
  struct LastUse {
    Stream stream = nullptr;
    uint64_t ticket = 0;
  };

  struct Request {
    size_t bytes;
    // Segments of the next power of two above this, or more, are passed over.
    size_t largestSegment = SIZE_MAX;
  };

  // A free range. It is out of date after any change.
  struct Fit {
    std::byte* start;
    Segment segment;
    LastUse lastUse;
  };

  // The segment starts idle.
  void add(Segment segment);
  // Removes a segment if all of it is idle, and returns whether it did.
  bool removeIfIdle(Segment segment) noexcept;

  // The smallest of the stream's ranges that is large enough, in the smallest segments that have
  // one. Segments count as equal within a power of two.
  std::optional<Fit> find(Stream stream, Request request) const;
  // Takes the first `bytes` of a free range. The rest stays as it was.
  void take(std::byte* start, size_t bytes);
  // Frees a taken range, and returns its size.
  size_t free(std::byte* start, LastUse lastUse) noexcept;

  // Makes a stream's ranges idle in the order of their frees, up to the first that is still in use.
  void retire(Stream stream, const std::function<bool(LastUse)>& isReached) noexcept;
  // Adds their idle neighbours to the ranges that a stream has freed since the last such call.
  void widen(Stream stream) noexcept;

  // The oldest pending free of the next stream that has one. Null is before the first stream.
  std::optional<LastUse> oldestAfter(Stream stream) const;
  // Visits the start of every taken range, in linear time.
  void forEachTaken(const std::function<void(std::byte*)>& visit) const;

 private:
  struct Range;

  struct SizeKey {
    uintptr_t stream;
    int segmentClass;
    size_t bytes;
    std::byte* start;
    const Range* range = nullptr;

    bool operator<(const SizeKey& other) const {
      if (stream != other.stream) return stream < other.stream;
      if (segmentClass != other.segmentClass) return segmentClass < other.segmentClass;
      return bytes != other.bytes ? bytes < other.bytes : start < other.start;
    }
  };

  struct AgeKey {
    uintptr_t stream;
    uint64_t serial;
    std::byte* start;

    auto operator<=>(const AgeKey&) const = default;
  };

  // A range holds its own entry of an index while it is not listed there, so freeing cannot fail.
  template <class Key>
  struct Entry {
    using Index = std::set<Key>;

    Entry() {
      Index index;
      node = index.extract(index.emplace().first);
    }
    void list(Index& index, const Key& key) {
      node.value() = key;
      place = index.insert(index.end(), std::exchange(node, {}));  // The newest free belongs there.
    }
    void unlist(Index& index) {
      if (node.empty()) node = index.extract(place);
    }

    Index::node_type node;
    Index::iterator place;
  };

  struct Range {
    Segment segment;
    size_t bytes = 0;
    LastUse lastUse;
    uint64_t serial = 0;  // counts frees
    bool isWidened = false;
    Entry<SizeKey> bySize;
    Entry<AgeKey> byAge;

    bool isFree() const { return bySize.node.empty(); }
  };
  using Place = std::map<std::byte*, Range>::iterator;

  void list(Place place) noexcept;
  void unlist(Place place) noexcept;
  // Merges the neighbours that are free for `stream` into an unlisted range.
  Place absorbNeighbours(Place place, Stream stream) noexcept;

  std::map<std::byte*, Range> byStart_;
  std::map<std::byte*, Range>::node_type spare_;  // from the latest merge, for the next split
  std::set<SizeKey> bySize_;                      // the free ranges
  std::set<AgeKey> byAge_;                        // the pending ones
  uint64_t lastSerial_ = 0;
};

}  // namespace hipshot::pool
