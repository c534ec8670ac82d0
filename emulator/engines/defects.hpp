#pragma once

#include <cstdint>
#include <map>

#include "options.hpp"

namespace hipshot::emulator {

// What the options `slow-way`, `wrong-way` and `hung-way` do to one GPU's dispatches, by the way in
// which each has reached it. They stand for firmware on which `hipshot tune` has to choose.
class Defects {
 public:
  enum class Fate { Runs, IsDropped, Hangs };

  // `now` is the GPU's clock, in ticks.
  Defects(const Options& options, uint64_t now) : options_(options), ticks_(now) {}

  bool areAny() const { return (options_.slowWays | options_.wrongWays | options_.hungWays).any(); }

  // A ring counts as the device's from a kernel's first access to it.
  void noteRing(uint64_t address, uint64_t bytes) {
    rings_.erase(rings_.lower_bound(address), rings_.lower_bound(address + bytes));
    rings_[address] = {address + bytes};
  }
  void noteKernelAccess(uint64_t address) {
    auto ring = rings_.upper_bound(address);
    if (ring == rings_.begin()) return;
    --ring;
    if (address < ring->second.end) ring->second.way = Way::Device;
  }
  Way wayOfRing(uint64_t address) const {
    const auto ring = rings_.find(address);
    return ring != rings_.end() ? ring->second.way : Way::Host;
  }

  // It is asked once for each dispatch, as that begins.
  Fate fateOf(Way way) {
    const auto index = static_cast<size_t>(way);
    ticks_ += options_.slowWays[index] ? kSlowTicks : kUsualTicks;
    if (options_.hungWays[index]) return Fate::Hangs;
    return options_.wrongWays[index] && ++wrongDispatches_ % kOneDroppedIn == 0 ? Fate::IsDropped
                                                                                : Fate::Runs;
  }

  // The clock of such a GPU's timestamps. It only counts dispatches, so that what a program
  // measures does not depend on how busy the machine is.
  uint64_t ticks() const { return ticks_; }

 private:
  // They are shorter than any real dispatch, so that the clock stays behind the GPU's. ROCr would
  // otherwise convert each timestamp a little differently, and neighbours would seem to overlap.
  static constexpr uint64_t kUsualTicks = 3;
  static constexpr uint64_t kSlowTicks = 9;
  static constexpr uint64_t kOneDroppedIn = 8;

  struct Ring {
    uint64_t end;
    Way way = Way::Host;
  };

  const Options& options_;
  std::map<uint64_t, Ring> rings_;  // by address
  uint64_t ticks_;
  uint64_t wrongDispatches_ = 0;
};

}  // namespace hipshot::emulator
