// A kernel that is loaded on one GPU, and the layout of its arguments.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "aql/packet.hpp"
#include "base/ref.hpp"
#include "code/hostcall_buffer.hpp"
#include "device/device.hpp"

namespace hipshot::code {

class MessagePackMap;

// A grid's place among those of a cooperative launch that spans GPUs, as the device library reads
// it. All is zero for any other launch.
struct MultiGrid {
  void* barrier = nullptr;  // a word that all the GPUs share
  uint32_t index = 0;
  uint32_t count = 0;
  uint64_t workItemsBefore = 0;  // of the grids with a lower index
  uint64_t allWorkItems = 0;
};

// What only rare launches have.
struct LaunchExtras {
  MultiGrid multiGrid;
  void* printfBuffer = nullptr;
};
inline constexpr LaunchExtras kNoExtras;

// What the hidden arguments tell a kernel about its launch.
struct LaunchFacts {
  const aql::Geometry& geometry;
  uint32_t dynamicGroupBytes;
  bool cooperative;
  const hsa_queue_t* queue;  // may be null unless the kernel needsQueue
  const LaunchExtras& extras;
};

// What a kernel needs of the code object that it belongs to.
class KernelOwner : public RefCounted<KernelOwner> {
 public:
  struct Descriptor {
    uint64_t address;
    std::span<const std::byte> hostCopy;
  };

  KernelOwner() = default;
  virtual ~KernelOwner() = default;

  virtual device::Device& device() const = 0;
  virtual Descriptor descriptorOf(const std::string& symbol) const = 0;
  virtual HostcallLayout hostcallLayout() const = 0;
};

// Immutable, but for its last fields. It belongs to its code object, which retain() keeps
// loaded.
class Kernel {
 public:
  struct Parameter {
    uint32_t offset;
    uint32_t size;
  };

  static constexpr uint32_t kMostArgumentBytes = uint32_t{1} << 20;

  Kernel(const KernelOwner& owner, const MessagePackMap& metadata);

  void retain() const { owner.retain(); }
  void release() const { owner.release(); }

  // The size of the block that writeArguments() fills: a multiple of the kernel's alignment.
  size_t blockBytes(bool cooperative) const {
    return cooperative ? cooperativeBlockBytes_ : blockBytes_;
  }

  // Fills a whole block without reading it. `arguments` are the explicit ones, laid out as
  // `parameters` says: at most explicitBytes of them, and what is missing is zero.
  void writeArguments(std::byte* block, std::span<const std::byte> arguments,
                      const LaunchFacts& launch) const;

  // What a launch reads comes first.
  device::Device* device = nullptr;
  uint64_t descriptor = 0;
  const char* refusal = nullptr;  // why it cannot be launched
  std::vector<Parameter> parameters;
  uint32_t explicitBytes = 0;
  uint32_t groupBytes = 0;    // static LDS
  uint32_t privateBytes = 0;  // fixed scratch per work-item
  uint32_t maxWorkgroupSize = 0;
  bool usesDynamicStack = false;
  bool needsQueue = false;  // a hidden argument depends on the hardware queue
  bool needsWholeWorkgroups = false;
  bool readsDispatchPacket = false;
  bool printsToBuffer = false;  // it was compiled with -mprintf-kind=buffered

 private:
  // The hidden arguments that are not always zero.
  enum Hidden : uint8_t {
    BlockCountX,
    GroupSizeX = BlockCountX + 3,
    RemainderX = GroupSizeX + 3,
    GridDims = RemainderX + 3,
    DynamicLdsSize,
    HostcallBuffer,
    PrintfBuffer,
    Heap,
    GridSync,
    PrivateBase,
    SharedBase,
    QueuePointer,
    HiddenCount,
  };
  static constexpr uint32_t kAbsent = UINT32_MAX;

  void addArgument(const MessagePackMap& argument, uint32_t segmentBytes);
  bool names(Hidden argument) const { return hiddenOffsets_[argument] != kAbsent; }
  void writeHidden(std::byte* block, const LaunchFacts& launch) const;

  bool hasHidden_ = false;
  uint32_t blockBytes_ = 0;
  uint32_t cooperativeBlockBytes_ = 0;
  std::array<uint32_t, HiddenCount> hiddenOffsets_{};
  const void* hostcallBuffer_ = nullptr;
  const void* heap_ = nullptr;

 public:
  const KernelOwner& owner;
  std::string name;
  uint32_t waveSize = 0;
  uint32_t vectorRegisters = 0;
  uint32_t scalarRegisters = 0;
  bool spansTwoComputeUnits = false;  // its workgroups run in RDNA's workgroup processor mode

  // hipFuncSetAttribute stores these, and they change no launch.
  mutable std::atomic<int> preferredDynamicGroupBytes = 0;
  mutable std::atomic<int> preferredCarveout = 0;
  mutable std::atomic<uint32_t> tracedName = 0;  // the number of its name, once it has been traced
};

}  // namespace hipshot::code
