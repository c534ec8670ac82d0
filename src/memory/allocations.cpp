#include "memory/allocations.hpp"

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>

#include "base/utility.hpp"

namespace hipshot::memory {
namespace {

// A range of addresses that all belong to one allocation, or to none.
struct Range {
  uintptr_t start = 0;
  size_t bytes = 0;
  Allocation* allocation = nullptr;

  bool holds(uintptr_t address) const { return address - start < bytes; }
};

struct Table {
  std::shared_mutex mutex;
  std::map<uintptr_t, Range> byEnd;  // registered memory may have two ranges
  uint64_t lastId = 0;

  // The allocation's range that holds `address`, or else the whole gap that does.
  Range rangeAround(uintptr_t address) const {
    const auto next = byEnd.upper_bound(address);
    if (next != byEnd.end() && next->second.holds(address)) return next->second;
    const uintptr_t start = next == byEnd.begin() ? 0 : std::prev(next)->first;
    return {start, (next == byEnd.end() ? UINTPTR_MAX : next->second.start) - start};
  }

  using Place = std::map<uintptr_t, Range>::const_iterator;

  // Where a new range would go, unless it overlaps one.
  std::optional<Place> vacancyFor(uintptr_t start, size_t bytes) const {
    const auto next = byEnd.upper_bound(start);
    if (next != byEnd.end() && next->second.start < start + bytes) return std::nullopt;
    return next;
  }

  Place add(uintptr_t start, Allocation& allocation) {
    const std::optional<Place> place = vacancyFor(start, allocation.bytes);
    if (!place)
      fail(hipErrorHostMemoryAlreadyRegistered, "the range overlaps memory that HIP already knows");
    return byEnd.emplace_hint(*place, start + allocation.bytes,
                              Range{start, allocation.bytes, &allocation});
  }
};

// Advances with each change to the table.
constinit std::atomic<uint64_t> generation = 0;

// The answers that a thread last had, which hold for as long as the generation does.
struct RecentRanges {
  uint64_t generation = 0;
  size_t oldest = 0;
  std::array<Range, 8> ranges{};
};
constinit thread_local RecentRanges recent;

[[gnu::noinline]] Allocation* findInTable(uintptr_t address, RecentRanges& known) {
  auto& table = immortal<Table>();
  const std::shared_lock lock(table.mutex);
  if (known.generation != generation) known = {generation};
  Range& range = known.ranges[known.oldest++ % known.ranges.size()];
  range = table.rangeAround(address);
  return range.allocation;
}

// Both are the same unless the CPU and the GPUs have it at different addresses.
std::array<uintptr_t, 2> startsOf(const Allocation& allocation) {
  return {reinterpret_cast<uintptr_t>(allocation.address),
          reinterpret_cast<uintptr_t>(allocation.cpuAddress())};
}

}  // namespace

Allocation& enter(const Description& description) {
  auto& table = immortal<Table>();
  const std::scoped_lock lock(table.mutex);
  auto allocation = std::make_unique<Allocation>(description, ++table.lastId);
  const auto [forGpus, forCpu] = startsOf(*allocation);
  const auto first = table.add(forGpus, *allocation);
  try {
    if (forCpu != forGpus) table.add(forCpu, *allocation);
  } catch (...) {
    table.byEnd.erase(first);
    throw;
  }
  ++generation;
  return *allocation.release();
}

void remove(const Allocation& allocation) {
  auto& table = immortal<Table>();
  const std::scoped_lock lock(table.mutex);
  const auto [forGpus, forCpu] = startsOf(allocation);
  table.byEnd.erase(table.byEnd.find(forGpus + allocation.bytes));
  if (forCpu != forGpus) table.byEnd.erase(forCpu + allocation.bytes);
  ++generation;
  delete &allocation;
}

Allocation* find(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  RecentRanges& known = recent;
  if (known.generation == generation.load(std::memory_order_acquire)) {
    for (const Range& range : known.ranges) {
      if (range.holds(address)) return range.allocation;
    }
  }
  return findInTable(address, known);
}

bool isVacant(const void* start, size_t bytes) {
  auto& table = immortal<Table>();
  const std::shared_lock lock(table.mutex);
  return table.vacancyFor(reinterpret_cast<uintptr_t>(start), bytes).has_value();
}

void forEachAllocation(const std::function<void(Allocation&)>& visit) {
  auto& table = immortal<Table>();
  const std::shared_lock lock(table.mutex);
  for (const auto& [end, range] : table.byEnd) {
    if (range.start == startsOf(*range.allocation)[0]) visit(*range.allocation);
  }
}

}  // namespace hipshot::memory
