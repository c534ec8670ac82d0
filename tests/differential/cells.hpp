// The memory that random programs compute on: 64 words, so that a set of them is one integer.

#pragma once

#include <array>
#include <cstdint>

#include "perftests/hip_handles.hpp"

namespace hipshot::differential {

using Cell = unsigned;
using CellSet = uint64_t;

enum class Region { Pinned, FirstGpu, LastGpu, Pageable };
inline constexpr unsigned kRegionCount = 4;
inline constexpr unsigned kCellsPerRegion = 16;
inline constexpr unsigned kCellCount = kRegionCount * kCellsPerRegion;

using Values = std::array<unsigned, kCellCount>;

constexpr CellSet only(Cell cell) { return CellSet{1} << cell; }
constexpr Region regionOf(Cell cell) { return static_cast<Region>(cell / kCellsPerRegion); }
constexpr Cell firstOf(Region region) { return static_cast<Cell>(region) * kCellsPerRegion; }
constexpr CellSet cellsOf(Region region) { return (only(kCellsPerRegion) - 1) << firstOf(region); }

inline constexpr CellSet kReachableByGpus = ~cellsOf(Region::Pageable);

// HIP may read a pageable source before the stream gets there, so those cells are constants.
inline constexpr CellSet kPageableSources = CellSet{0xff} << firstOf(Region::Pageable);
inline constexpr CellSet kPageableDestinations = cellsOf(Region::Pageable) & ~kPageableSources;

struct Access {
  CellSet reads = 0;
  CellSet writes = 0;

  Access& operator|=(const Access& other) {
    reads |= other.reads;
    writes |= other.writes;
    return *this;
  }
};

inline constexpr CellSet kAllCells = ~CellSet{0};
inline constexpr Access kAnyAccess = {kAllCells, kAllCells};

// Serves one program at a time. Each GPU can reach the other's region.
class Cells {
 public:
  explicit Cells(int gpus);

  unsigned* address(Cell cell) const {
    return regions_.at(cell / kCellsPerRegion) + cell % kCellsPerRegion;
  }

  // Both are ordered in the stream, and only the second waits for it.
  void load(const Values& values, hipStream_t stream);
  void read(Values& values, hipStream_t stream);

 private:
  perf::Owner<unsigned*, hipHostFree> pinned_;  // a whole Values: the rest is for read()
  std::array<perf::Owner<unsigned*, hipFree>, 2> onGpus_;
  std::array<unsigned, kCellsPerRegion> pageable_{};
  std::array<unsigned*, kRegionCount> regions_{};
};

}  // namespace hipshot::differential
