// The choice of ROCr's pool and flags, for GPUs that the emulator does not play.

#include "memory/source.hpp"

#include <catch2/catch_test_macros.hpp>

using hipshot::memory::sourceFor;

TEST_CASE("uncached memory comes from the pool for it, or else with ROCr's flag") {
  hipshot::device::Pools pools = {.coarseGrained = {1}};
  CHECK(sourceFor(pools, hipDeviceMallocUncached).pool.handle == 1);
  CHECK(sourceFor(pools, hipDeviceMallocUncached).flags == 8);
  CHECK(sourceFor(pools, hipDeviceMallocDefault).flags == 0);
  pools.extendedScope = {2};
  CHECK(sourceFor(pools, hipDeviceMallocUncached).pool.handle == 2);
  CHECK(sourceFor(pools, hipDeviceMallocUncached).flags == 0);
}
