// The memory that random programs compute on: words, called cells, in a region for each kind of
// memory. The last few of a region lie far apart, so that a copy of several of them is a large one.

#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <vector>

#include "perftests/hip_handles.hpp"

namespace hipshot::differential {

inline constexpr int kMaxGpus = 4;

// A region on each GPU follows these two. With fewer GPUs, they take those regions in turn.
using Region = unsigned;
inline constexpr Region kPinned = 0;
inline constexpr Region kPageable = 1;
inline constexpr Region kRegionCount = 2 + kMaxGpus;
constexpr Region regionOnGpu(int gpu) { return 2 + gpu; }

inline constexpr unsigned kCellsPerRegion = 256;
inline constexpr unsigned kCellCount = kRegionCount * kCellsPerRegion;
inline constexpr unsigned kSpacedCells = 6;
inline constexpr unsigned kPackedCells = kCellsPerRegion - kSpacedCells;
// Five spaced cells span over 1 MiB, from which stock gives a copy between GPUs to a copy engine.
inline constexpr size_t kSpacingBytes = size_t{272} << 10;

using Cell = unsigned;
using CellSet = std::bitset<kCellCount>;
using Values = std::array<unsigned, kCellCount>;

constexpr Region regionOf(Cell cell) { return cell / kCellsPerRegion; }
constexpr Cell firstOf(Region region) { return region * kCellsPerRegion; }

inline CellSet cellsFrom(Cell first, unsigned count = 1) {
  return ~CellSet() >> (kCellCount - count) << first;
}
inline CellSet cellsOf(Region region) { return cellsFrom(firstOf(region), kCellsPerRegion); }
// The same positions in every region.
CellSet inEachRegion(unsigned first, unsigned count);

inline const CellSet kAllCells = ~CellSet();
inline const CellSet kReachableByGpus = ~cellsOf(kPageable);
// HIP may read a pageable source before the stream gets there, so those cells are constants.
inline const CellSet kPageableSources = cellsFrom(firstOf(kPageable), 8);
inline const CellSet kPageableDestinations = cellsOf(kPageable) & ~kPageableSources;

struct Access {
  Access& operator|=(const Access& other) {
    reads |= other.reads;
    writes |= other.writes;
    return *this;
  }
  Access within(const CellSet& cells) const { return {reads & cells, writes & cells}; }

  CellSet reads;
  CellSet writes;
};

inline const Access kAnyAccess = {kAllCells, kAllCells};

// Serves one program at a time. Each GPU can reach the others' regions.
class Cells {
 public:
  explicit Cells(int gpus);

  unsigned* address(Cell cell) const;
  // Those in the host's memory or in that GPU's.
  CellSet near(int gpu) const;

  // Both are ordered in the stream, and only the second waits for it. They move at least `cells`.
  void load(const Values& values, const CellSet& cells, hipStream_t stream);
  void read(Values& values, const CellSet& cells, hipStream_t stream);

 private:
  void copyWithGpus(bool uploads, const CellSet& cells, hipStream_t stream) const;

  int gpus_;
  perf::Owner<unsigned*, hipHostFree> staging_;  // a Values
  perf::Owner<unsigned*, hipHostFree> pinned_;
  std::array<perf::Owner<unsigned*, hipFree>, kMaxGpus> onGpus_;
  std::vector<unsigned> pageable_;
  std::array<unsigned*, kRegionCount> regions_{};
};

}  // namespace hipshot::differential
