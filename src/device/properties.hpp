// What HIP tells programs about a GPU and its links. Libraries choose kernels and sizes from these
// figures, so each is the one that stock gives for the same GPU, odd or not.

#pragma once

#include <cstdint>
#include <string>

#include "device/device.hpp"

namespace hipshot::device {

struct Properties {
  explicit Properties(const Device& device);

  hipDeviceProp_tR0600 hip;

  // What HIP's structure has no field for.
  std::string pciAddress;  // "0000:c1:00.0"
  int wallClockKilohertz = 0;
  int physicalMultiprocessors = 0;
  int vgprsPerThread = 0;
  bool hasImages = false;
  bool hasVirtualMemory = false;
};

// They are gathered on first use, which many programs never make.
inline const Properties& propertiesOf(Device& device) { return stateOf<Properties>(device); }

// How a GPU is connected to a pool of memory.
struct Link {
  int type = -1;  // an hsa_amd_link_info_type_t, or -1 if the memory is the GPU's own
  uint32_t hops = 0;
  bool hasAtomics = true;

  static Link between(const Device& device, hsa_amd_memory_pool_t pool);
};

}  // namespace hipshot::device
