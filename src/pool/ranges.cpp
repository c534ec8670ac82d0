#include "pool/ranges.hpp"

#include <algorithm>
#include <bit>

namespace hipshot::pool {
namespace {

uintptr_t keyOf(Ranges::Stream stream) { return reinterpret_cast<uintptr_t>(stream); }

int classOf(size_t segmentBytes) { return SIZE_WIDTH - std::countl_zero(segmentBytes); }

}  // namespace

void Ranges::add(Segment segment) {
  list(byStart_.emplace(segment.data(), Range{segment, segment.size()}).first);
}

bool Ranges::removeIfIdle(Segment segment) noexcept {
  const auto place = byStart_.find(segment.data());
  const Range& range = place->second;
  if (!range.isFree() || range.lastUse.stream != nullptr || range.bytes != segment.size()) {
    return false;
  }
  unlist(place);
  byStart_.erase(place);
  return true;
}

std::optional<Ranges::Fit> Ranges::find(Stream stream, Request request) const {
  for (int segmentClass = classOf(request.bytes);;) {
    const auto found = bySize_.lower_bound({keyOf(stream), segmentClass, request.bytes, nullptr});
    if (found == bySize_.end() || found->stream != keyOf(stream) ||
        found->segmentClass > classOf(request.largestSegment)) {
      return std::nullopt;
    }
    if (found->bytes >= request.bytes) {
      const Range& range = *found->range;
      return Fit{found->start, range.segment, range.lastUse};
    }
    segmentClass = found->segmentClass;
  }
}

void Ranges::take(std::byte* start, size_t bytes) {
  const auto place = byStart_.find(start);
  Range& range = place->second;
  if (bytes < range.bytes) {
    Place restPlace;
    if (spare_.empty()) {
      restPlace = byStart_.try_emplace(std::next(place), start + bytes);
    } else {
      spare_.key() = start + bytes;
      restPlace = byStart_.insert(std::next(place), std::exchange(spare_, {}));
    }
    Range& rest = restPlace->second;
    rest.segment = range.segment;
    rest.bytes = range.bytes - bytes;
    rest.lastUse = range.lastUse;
    rest.serial = range.serial;
    rest.isWidened = range.isWidened;
    list(restPlace);
  }
  unlist(place);
  range.bytes = bytes;
}

size_t Ranges::free(std::byte* start, LastUse lastUse) noexcept {
  auto place = byStart_.find(start);
  const size_t bytes = place->second.bytes;
  place->second.lastUse = lastUse;
  place = absorbNeighbours(place, lastUse.stream);
  place->second.serial = ++lastSerial_;
  place->second.isWidened = false;
  list(place);
  return bytes;
}

void Ranges::retire(Stream stream, const std::function<bool(LastUse)>& isReached) noexcept {
  while (true) {
    const auto oldest = byAge_.lower_bound({keyOf(stream), 0, nullptr});
    if (oldest == byAge_.end() || oldest->stream != keyOf(stream)) return;
    const auto place = byStart_.find(oldest->start);
    if (!isReached(place->second.lastUse)) return;
    unlist(place);
    place->second.lastUse = {};
    list(absorbNeighbours(place, nullptr));
  }
}

// Those that have been widened are the stream's oldest, so the walk from its newest ends there.
void Ranges::widen(Stream stream) noexcept {
  for (AgeKey bound = {keyOf(stream), UINT64_MAX, nullptr};;) {
    const auto newest = std::make_reverse_iterator(byAge_.lower_bound(bound));
    if (newest == byAge_.rend() || newest->stream != keyOf(stream)) return;
    auto place = byStart_.find(newest->start);
    if (place->second.isWidened) return;
    bound = *newest;
    unlist(place);
    for (size_t before = 0; before != place->second.bytes;) {
      before = place->second.bytes;
      place = absorbNeighbours(absorbNeighbours(place, nullptr), stream);
    }
    place->second.isWidened = true;
    list(place);
    bound = std::min(bound, AgeKey{bound.stream, place->second.serial, place->first});
  }
}

std::optional<Ranges::LastUse> Ranges::oldestAfter(Stream stream) const {
  const auto oldest = byAge_.lower_bound({keyOf(stream) + 1, 0, nullptr});
  if (oldest == byAge_.end()) return std::nullopt;
  return byStart_.at(oldest->start).lastUse;
}

void Ranges::forEachTaken(const std::function<void(std::byte*)>& visit) const {
  for (const auto& [start, range] : byStart_) {
    if (!range.isFree()) visit(start);
  }
}

void Ranges::list(Place place) noexcept {
  auto& [start, range] = *place;
  const uintptr_t stream = keyOf(range.lastUse.stream);
  range.bySize.list(bySize_, {stream, classOf(range.segment.size()), range.bytes, start, &range});
  if (stream != 0) range.byAge.list(byAge_, {stream, range.serial, start});
}

void Ranges::unlist(Place place) noexcept {
  place->second.bySize.unlist(bySize_);
  place->second.byAge.unlist(byAge_);
}

Ranges::Place Ranges::absorbNeighbours(Place place, Stream stream) noexcept {
  const auto absorb = [&](Place neighbour) {
    const Range& other = neighbour->second;
    if (!other.isFree() || other.lastUse.stream != stream ||
        other.segment.data() != place->second.segment.data()) {
      return;
    }
    unlist(neighbour);
    const size_t bytes = place->second.bytes + other.bytes;
    const uint64_t serial = std::max(place->second.serial, other.serial);
    const LastUse lastUse = {place->second.lastUse.stream,
                             std::max(place->second.lastUse.ticket, other.lastUse.ticket)};
    if (neighbour->first < place->first) std::swap(neighbour, place);
    spare_ = byStart_.extract(neighbour);
    place->second.bytes = bytes;
    place->second.serial = serial;
    place->second.lastUse = lastUse;
  };
  if (const auto next = std::next(place); next != byStart_.end()) absorb(next);
  if (place != byStart_.begin()) absorb(std::prev(place));
  return place;
}

}  // namespace hipshot::pool
