#include "strict/accesses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace hipshot::emulator::strict {
namespace {

using shader::Access;

constexpr std::string_view kRace = "race";
constexpr std::string_view kStaleRead = "stale read";

const std::byte* pageOf(const void* host) {
  return static_cast<const std::byte*>(host) - reinterpret_cast<uintptr_t>(host) % kPageBytes;
}

// Calls visit(address, size) for the part of a range in each page.
template <class Visit>
void forEachPage(uint64_t address, uint64_t size, Visit visit) {
  while (size != 0) {
    const uint64_t part = std::min(size, kPageBytes - address % kPageBytes);
    visit(address, part);
    address += part;
    size -= part;
  }
}

// Collectives use nontemporal loads both to stream through a program's data and to poll flags. Only
// in coherent memory can such a load count on seeing what running work writes.
Access resolve(Access access, Coherence coherence) {
  if (access == Access::kScalarRead) return Access::kRead;
  if (access != Access::kNontemporalRead) return access;
  return coherence == Coherence::Coherent ? Access::kAtomicRead : Access::kRead;
}

}  // namespace

void Accesses::beginSlice(const Actor& actor, AddressSpace& memory) {
  actor_ = actor;
  memory_ = &memory;
  hasReleased_ = false;
  touchCount_ = 0;
  ++slice_;
}

void Accesses::observe(uint64_t address, uint64_t size, Access access) {
  forEachPage(address, size, [&](uint64_t first, uint64_t count) {
    Touch* touch = touchAt(first);
    if (touch == nullptr) return;  // the access faults
    touch->bytes(resolve(access, touch->coherence)).add(first % kPageBytes, count);
    if (access == Access::kScalarRead) touch->scalarReads.add(first % kPageBytes, count);
  });
}

Accesses::Touch* Accesses::touchAt(uint64_t address) {
  const uint64_t pageAddress = address - address % kPageBytes;
  Recent& recent = recent_[pageAddress / kPageBytes % recent_.size()];
  if (recent.slice == slice_ && recent.address == pageAddress) return recent.touch;

  const std::byte* host = memory_->locate<std::byte>(address);
  if (host == nullptr) return nullptr;
  Page& page = pages_[pageOf(host)];
  if (std::exchange(page.slice, slice_) != slice_) page.touch = &addTouch(page, address, host);
  recent = {slice_, pageAddress, page.touch};
  return page.touch;
}

Accesses::Touch& Accesses::addTouch(Page& page, uint64_t address, const std::byte* host) {
  if (touchCount_ == touches_.size()) touches_.emplace_back();
  Touch& fresh = touches_[touchCount_++];
  fresh.address = address - address % kPageBytes;
  fresh.host = pageOf(host);
  fresh.page = &page;
  fresh.coherence = memory_->coherenceAt(address);
  for (ByteSet& bytes : fresh.byAccess) bytes.clear();
  fresh.scalarReads.clear();
  const bool needsOldValues = fresh.coherence == Coherence::CoarseHost ||
                              std::ranges::any_of(page.history, [&](const Record& record) {
                                return record.access == Access::kWrite && !isOrdered(record.actor);
                              });
  fresh.before.assign(fresh.host, fresh.host + (needsOldValues ? kPageBytes : 0));
  return fresh;
}

// What the slice learnt counts for all of its accesses, also those that came first.
void Accesses::endSlice() {
  bool mayHaveToldHost = hasReleased_;
  for (size_t index = 0; index < touchCount_; ++index) synchronize(touches_[index]);
  for (size_t index = 0; index < touchCount_; ++index) {
    Touch& touch = touches_[index];
    checkReads(touch);
    checkWrites(touch);
    checkWriteBacks(touch);
    if (touch.coherence == Coherence::CoarseHost) checkCached(touch);
    for (const Access access : {Access::kRead, Access::kWrite, Access::kAtomicWrite}) {
      remember(touch, access);
    }
    mayHaveToldHost |= touch.coherence != Coherence::CoarseDevice && touch.hasWrites();
  }
  if (hasReleased_) ordering_.release(actor_.strand, HSA_FENCE_SCOPE_SYSTEM);
  if (mayHaveToldHost) ordering_.tellHost(actor_.strand);
}

bool Accesses::isOrdered(const Actor& earlier) const {
  return earlier.strand == actor_.strand ||
         earlier.number <= ordering_.knowledgeOf(actor_.strand).of(earlier.strand).finished;
}

bool Accesses::isVisible(const Actor& writer) const {
  if (writer.strand == actor_.strand && writer.number == actor_.number) return true;
  const Progress& progress = ordering_.knowledgeOf(actor_.strand).of(writer.strand);
  const uint32_t cache = ordering_.cacheOf(actor_.strand);
  return writer.number <= (cache == kNoGpu ? progress.releasedToSystem : progress.visibleOn[cache]);
}

void Accesses::synchronize(Touch& touch) {
  const ByteSet& polled = touch.bytes(Access::kAtomicRead);
  if (polled.isEmpty()) return;
  for (const Record& record : touch.page->history) {
    if (record.access != Access::kRead && record.bytes.firstShared(polled) &&
        !isVisible(record.actor)) {
      ordering_.synchronize(actor_.strand, record.actor);
    }
  }
  if (touch.coherence != Coherence::CoarseDevice) {
    ordering_.knowledgeOf(actor_.strand).join(*ordering_.host());
    ordering_.acquire(actor_.strand, HSA_FENCE_SCOPE_SYSTEM);
  }
}

// A plain read of a word that unordered work updates atomically is let pass: compilers begin a
// compare-and-swap loop with one.
void Accesses::checkReads(Touch& touch) {
  const ByteSet& read = touch.bytes(Access::kRead);
  if (read.isEmpty()) return;
  for (const Record& record : touch.page->history) {
    if (record.access == Access::kRead) continue;
    const auto byte = record.bytes.firstShared(read);
    if (!byte) continue;
    if (isVisible(record.actor)) {
      checkScalarReads(touch, record);
    } else if (isOrdered(record.actor)) {
      reportStaleRead(touch.address + *byte, record.actor);
    } else if (record.access == Access::kWrite) {
      reportRace("reads", touch.address + *byte, record);
    }
  }
}

// Scalar loads have a cache of their own, beside that of vector loads.
void Accesses::checkScalarReads(const Touch& touch, const Record& write) {
  const Actor& writer = write.actor;
  const auto byte = write.bytes.firstShared(touch.scalarReads);
  if (!byte || (writer.strand == actor_.strand && writer.number == actor_.number)) return;
  const Progress& progress = ordering_.knowledgeOf(actor_.strand).of(writer.strand);
  if (writer.number <= progress.inScalarCacheOf[ordering_.cacheOf(actor_.strand)]) return;
  findings_.report(kStaleRead, actor_.site,
                   fmt::format("reads {:#x}, which {} wrote, through a scalar cache that was not "
                               "emptied between them",
                               touch.address + *byte, writer.site.describe()),
                   writer.site);
}

// Two writes of the same value give the same result in either order, so they are let pass.
void Accesses::checkWrites(Touch& touch) {
  const ByteSet& written = touch.bytes(Access::kWrite);
  if (written.isEmpty()) return;
  for (const Record& record : touch.page->history) {
    if (record.access == Access::kAtomicWrite || isOrdered(record.actor)) continue;
    const auto byte = record.bytes.firstShared(written, [&](unsigned offset) {
      return record.access == Access::kRead || touch.before[offset] != touch.host[offset];
    });
    if (byte) reportRace("writes", touch.address + *byte, record);
  }
}

// A copy engine writes past the caches, so a line that is still dirty in one would later undo that.
void Accesses::checkWriteBacks(Touch& touch) {
  if (ordering_.cacheOf(actor_.strand) != kNoGpu) return;
  for (const Record& record : touch.page->history) {
    if (record.access == Access::kRead || !isOrdered(record.actor) || isVisible(record.actor))
      continue;
    const auto byte = record.bytes.firstShared(touch.bytes(Access::kWrite));
    if (!byte) continue;
    findings_.report(
        "lost write", actor_.site,
        fmt::format("writes {:#x}, which {} wrote, with no release at system scope between them",
                    touch.address + *byte, record.actor.site.describe()),
        record.actor.site);
  }
}

// The host's stores are invisible, but their effect is not: bytes that no GPU wrote have changed.
void Accesses::checkCached(Touch& touch) {
  const uint32_t gpu = ordering_.cacheOf(actor_.strand);
  std::unique_ptr<Cached>& cached = touch.page->cached;
  if (gpu == kNoGpu) return cached.reset();
  if (!cached) cached = std::make_unique<Cached>();
  const uint64_t acquires = ordering_.systemAcquiresOf(gpu);
  if (std::exchange(cached->gpu, gpu) != gpu) cached->bytes.clear();
  if (std::exchange(cached->systemAcquires, acquires) != acquires) cached->bytes.clear();

  const auto changed = touch.bytes(Access::kRead).firstShared(cached->bytes, [&](unsigned byte) {
    return cached->values[byte] != touch.before[byte];
  });
  if (changed) {
    findings_.report(kStaleRead, actor_.site,
                     fmt::format("reads {:#x}, which the host wrote, with no acquire at system "
                                 "scope between them",
                                 touch.address + *changed));
  }
  for (const ByteSet& bytes : touch.byAccess) {
    cached->bytes.add(bytes);
    bytes.forEach([&](unsigned byte) { cached->values[byte] = touch.host[byte]; });
  }
}

// Whatever comes after an access also comes after those before it, so it can stand in for them: a
// write for all, and a read or an atomic for its like. That keeps a page's history short.
void Accesses::remember(Touch& touch, Access access) {
  const ByteSet& bytes = touch.bytes(access);
  if (bytes.isEmpty()) return;
  std::vector<Record>& history = touch.page->history;
  bool isRecorded = false;
  for (size_t index = history.size(); index-- != 0;) {
    Record& record = history[index];
    if (record.access == access && record.actor.strand == actor_.strand &&
        record.actor.number == actor_.number) {
      record.bytes.add(bytes);
      isRecorded = true;
    } else if ((access == Access::kWrite || access == record.access) && isOrdered(record.actor)) {
      record.bytes.remove(bytes);
      if (!record.bytes.isEmpty()) continue;
      std::swap(record, history.back());
      history.pop_back();
    }
  }
  if (!isRecorded) history.emplace_back(actor_, access).bytes.add(bytes);
}

void Accesses::reportRace(const char* verb, uint64_t address, const Record& other) {
  if (findings_.isKnown(kRace, actor_.site, other.actor.site)) return;
  findings_.report(
      kRace, actor_.site,
      fmt::format("{} {:#x}, which {} {}, and nothing orders them", verb, address,
                  other.actor.site.describe(), other.access == Access::kRead ? "reads" : "writes"),
      other.actor.site);
}

void Accesses::reportStaleRead(uint64_t address, const Actor& writer) {
  if (findings_.isKnown(kStaleRead, actor_.site, writer.site)) return;
  const Progress& progress = ordering_.knowledgeOf(actor_.strand).of(writer.strand);
  const bool isLocal = ordering_.cacheOf(writer.strand) == ordering_.cacheOf(actor_.strand);
  const bool isReleased =
      writer.number <= (isLocal ? progress.releasedToAgent : progress.releasedToSystem);
  findings_.report(kStaleRead, actor_.site,
                   fmt::format("reads {:#x}, which {} wrote, with no {} at {} scope between them",
                               address, writer.site.describe(), isReleased ? "acquire" : "release",
                               isLocal ? "agent" : "system"),
                   writer.site);
}

void Accesses::checkHostRead(uint64_t address, const std::byte* host, uint64_t size) {
  const auto knowledge = ordering_.host();
  const auto start = reinterpret_cast<uint64_t>(host);
  forEachPage(start, size, [&](uint64_t first, uint64_t count) {
    const auto page = pages_.find(pageOf(host + (first - start)));
    if (page == pages_.end()) return;
    ByteSet read;
    read.add(first % kPageBytes, count);
    for (const auto& [writer, access, bytes] : page->second.history) {
      const Progress& progress = knowledge->of(writer.strand);
      const auto byte = bytes.firstShared(read);
      if (access == Access::kRead || !byte || writer.number <= progress.releasedToSystem) continue;
      findings_.report(
          kStaleRead, {"the host"},
          fmt::format("reads {:#x}, which {} wrote, with no release at system scope between them",
                      address + (page->first + *byte - host), writer.site.describe()),
          writer.site);
    }
  });
}

bool Accesses::isWrittenByGpu(const void* host) const {
  const auto page = pages_.find(pageOf(host));
  if (page == pages_.end()) return false;
  ByteSet byte;
  byte.add(reinterpret_cast<uintptr_t>(host) % kPageBytes, 1);
  return std::ranges::any_of(page->second.history, [&](const Record& record) {
    return record.access != Access::kRead && record.bytes.firstShared(byte);
  });
}

void Accesses::forget(const MappedRange& range) {
  pages_.erase(pages_.lower_bound(range.host), pages_.lower_bound(range.host + range.size));
}

}  // namespace hipshot::emulator::strict
