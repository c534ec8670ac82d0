#include "code/occupancy.hpp"

#include "base/utility.hpp"
#include "device/quirks.hpp"
#include "device/register_file.hpp"

namespace hipshot::code {
namespace {

using device::RegisterFile;

bool isRdna(const device::Isa& isa) { return isa.major >= 10; }

uint32_t wavesPerSimd(const Kernel& kernel) {
  const device::Isa& isa = kernel.device->isa;
  const auto fit = [](RegisterFile file, uint32_t used) -> uint32_t {
    return file.count / roundUp(std::max(used, 1U), file.granule);
  };
  RegisterFile vectors = device::vectorRegistersOf(isa);
  if (isRdna(isa)) {
    if (kernel.waveSize == 64) vectors = {vectors.count / 2, vectors.granule / 2};
    return std::min(16U, fit(vectors, kernel.vectorRegisters));
  }
  constexpr RegisterFile kScalars = {800, 16};
  return std::min(
      {8U, fit(vectors, kernel.vectorRegisters), fit(kScalars, kernel.scalarRegisters)});
}

uint32_t blocksThatLdsAllows(const Kernel& kernel, size_t dynamicGroupBytes) {
  const size_t granule = device::groupMemoryGranule(kernel.device->isa);
  const uint32_t available = kernel.device->maxGroupBytes;
  if (dynamicGroupBytes > available) return 0;
  const size_t used = roundUp(kernel.groupBytes + dynamicGroupBytes, granule);
  return used == 0 ? UINT32_MAX : available / used;
}

}  // namespace

Occupancy::Occupancy(const Kernel& kernel, size_t dynamicGroupBytes)
    : kernel_(kernel),
      computeUnitsPerUnit_(kernel.spansTwoComputeUnits ? 2 : 1),
      wavesPerUnit_(wavesPerSimd(kernel) *
                    (isRdna(kernel.device->isa) ? 2 * computeUnitsPerUnit_ : 4)),
      blocksThatLdsAllows_(blocksThatLdsAllows(kernel, dynamicGroupBytes)) {}

uint32_t Occupancy::blocksPerUnit(uint32_t blockSize) const {
  if (blockSize > kernel_.maxWorkgroupSize) return 0;
  const uint32_t waves = divideRoundingUp(blockSize, kernel_.waveSize);
  return std::min(wavesPerUnit_ / waves, blocksThatLdsAllows_);
}

uint32_t Occupancy::blocksPerMultiprocessor(uint32_t blockSize) const {
  const uint32_t computeUnits = isRdna(kernel_.device->isa) ? 2 : 1;
  return blocksPerUnit(blockSize) * computeUnits / computeUnitsPerUnit_;
}

uint32_t Occupancy::blocksPerGpu(uint32_t blockSize) const {
  const auto computeUnits =
      agentInfo<uint32_t>(kernel_.device->agent, HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT);
  return blocksPerUnit(blockSize) * (computeUnits / computeUnitsPerUnit_);
}

uint32_t Occupancy::largestBlock(uint32_t limit) const {
  return std::min({limit, kernel_.maxWorkgroupSize, wavesPerUnit_ * kernel_.waveSize});
}

}  // namespace hipshot::code
