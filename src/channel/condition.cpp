#include "channel/condition.hpp"

#include <deque>
#include <mutex>

#include "base/utility.hpp"

namespace hipshot::channel {

class Condition::Cells {
 public:
  Cell& take() {
    const std::scoped_lock lock(mutex_);
    if (Cell* oldest = free_.first(); oldest != nullptr && !oldest->freeAt.isReached()) {
      free_.remove(*oldest);  // One that stalls must not hide the idle ones behind it.
      free_.insert(*oldest);
    }
    if (free_.empty() || !free_.first()->freeAt.isReached()) addPage();
    Cell& cell = *free_.first();
    free_.remove(cell);
    cell.freeAt = {};
    ++cell.uses;
    return cell;
  }

  void giveBack(Cell& cell, Point lastUse) noexcept {
    const std::scoped_lock lock(mutex_);
    cell.freeAt = std::move(lastUse);
    free_.insert(cell);
  }

 private:
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kCellBytes = 64;  // a cache line

  void addPage() {
    std::byte* page =
        device::allocateRaw(device::at(0).hostPools.fineGrained, kPageBytes, device::allAgents())
            .release();
    for (size_t offset = 0; offset < kPageBytes; offset += kCellBytes) {
      free_.insert(all_.emplace_back(reinterpret_cast<uint32_t*>(page + offset)), free_.first());
    }
  }

  std::mutex mutex_;
  std::deque<Cell> all_;
  IntrusiveList<Cell, &Cell::links> free_;
};

Condition::Condition(uint32_t initial, bool isAssignedAtLaunch)
    : launchValue(isAssignedAtLaunch ? std::optional(initial) : std::nullopt),
      cell_(immortal<Cells>().take()) {
  *cell_.word = initial;
}

Condition::~Condition() { immortal<Cells>().giveBack(cell_, lastLaunch); }

uint64_t Condition::handle() const {
  return reinterpret_cast<uint64_t>(cell_.word) | uint64_t{cell_.uses}
                                                      << HIPSHOT_CONDITION_ADDRESS_BITS;
}

}  // namespace hipshot::channel
