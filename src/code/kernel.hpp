// A kernel that is loaded on one GPU, and the layout of its arguments.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "aql/packet.hpp"
#include "device/device.hpp"

namespace hipshot::code {

// What the hidden arguments tell a kernel about its launch.
struct LaunchFacts {
  const aql::Geometry& geometry;
  uint32_t dynamicGroupBytes;
  bool cooperative;
  const hsa_queue_t* queue;  // may be null unless the kernel needsQueue
};

// Immutable. It belongs to its code object, which retain() keeps loaded.
class Kernel {
 public:
  struct Parameter {
    uint32_t offset;
    uint32_t size;
  };

  void retain() const;
  void release() const;

  // The size of the block that writeArguments() fills: a multiple of the kernel's alignment.
  size_t blockBytes(bool cooperative) const;

  // Fills a whole block without reading it. `arguments` are the explicit ones, laid out as
  // `parameters` says: at most explicitBytes of them, and what is missing is zero.
  void writeArguments(std::byte* block, std::span<const std::byte> arguments,
                      const LaunchFacts& launch) const;

  std::string name;
  device::Device* device = nullptr;
  uint64_t descriptor = 0;
  std::vector<Parameter> parameters;
  uint32_t explicitBytes = 0;
  uint32_t groupBytes = 0;    // static LDS
  uint32_t privateBytes = 0;  // fixed scratch per work-item
  uint32_t maxWorkgroupSize = 0;
  bool usesDynamicStack = false;
  bool needsQueue = false;  // a hidden argument depends on the hardware queue
};

// Loads an offload bundle that is part of the library, for good, and finds kernels in it by name.
std::vector<const Kernel*> loadBuiltinKernels(device::Device& device,
                                              std::span<const std::byte> bundle,
                                              std::span<const char* const> names);

}  // namespace hipshot::code
