#include "memory/hints.hpp"

#include <mutex>

#include "base/utility.hpp"
#include "memory/virtual_memory.hpp"

namespace hipshot::memory {
namespace {

constinit std::mutex mutex;  // of all maps

}  // namespace

void HintMap::change(size_t offset, size_t bytes, const std::function<void(Hints&)>& edit) {
  const std::scoped_lock lock(mutex);
  runs_.try_emplace(0);
  const auto runStartingAt = [this](size_t page) {
    return runs_.try_emplace(page, std::prev(runs_.upper_bound(page))->second).first;
  };
  const auto end = runStartingAt(divideRoundingUp(offset + bytes, kPageBytes));
  for (auto run = runStartingAt(offset / kPageBytes); run != end; ++run) edit(run->second);
}

Hints HintMap::commonTo(size_t offset, size_t bytes) const {
  const std::scoped_lock lock(mutex);
  if (runs_.empty()) return {};
  auto run = runs_.upper_bound(offset / kPageBytes);
  Hints common = std::prev(run)->second;
  for (; run != runs_.end() && run->first * kPageBytes < offset + bytes; ++run) {
    const Hints& next = run->second;
    common.isReadMostly &= next.isReadMostly;
    common.isCoarseGrained &= next.isCoarseGrained;
    common.isAccessedByCpu &= next.isAccessedByCpu;
    common.accessingGpus &= next.accessingGpus;
    for (const auto location : {&Hints::preferredLocation, &Hints::lastPrefetchLocation}) {
      if (common.*location != next.*location) common.*location = hipInvalidDeviceId;
    }
  }
  return common;
}

}  // namespace hipshot::memory
