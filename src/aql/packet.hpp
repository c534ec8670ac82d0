// AQL packets and their encoders. They fill plain memory; aql::Ring publishes it.

#pragma once

#include <hsa/hsa.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace hipshot::aql {

enum class PacketType : uint8_t { Vendor = 0, Invalid = 1, Dispatch = 2, BarrierAnd = 3 };

// The values of the ext formats are their format bytes.
enum class DispatchFormat : uint8_t { Base = 0, Ext3 = 3, Ext4 = 4 };

enum class Scope : uint8_t { None = 0, Agent = 1, System = 2 };

struct Fences {
  Scope acquire = Scope::None;
  Scope release = Scope::None;

  bool operator==(const Fences&) const = default;
};

// 64 bytes as eight little-endian words. A packet is made with the barrier bit, so that it starts
// after all earlier packets of its queue have finished.
struct alignas(64) Packet {
  static constexpr uint32_t kWords = 8;
  static constexpr uint32_t kFirstDependencyWord = 1;
  static constexpr uint32_t kMaxDependencies = 5;
  static constexpr uint32_t kKernargWord = 5;
  static constexpr uint32_t kCompletionWord = 7;

  static constexpr int kBarrierShift = 8;
  static constexpr int kAcquireShift = 9;
  static constexpr int kReleaseShift = 11;

  static constexpr uint64_t header(PacketType type, Fences fences) {
    return static_cast<uint64_t>(type) | 1U << kBarrierShift |
           static_cast<uint64_t>(fences.acquire) << kAcquireShift |
           static_cast<uint64_t>(fences.release) << kReleaseShift;
  }

  PacketType type() const { return static_cast<PacketType>(words[0] & 0xff); }

  Fences fences() const {
    return {static_cast<Scope>(words[0] >> kAcquireShift & 3),
            static_cast<Scope>(words[0] >> kReleaseShift & 3)};
  }

  // Raises each fence to at least the given scope.
  void widen(Fences least) {
    const Fences now = fences();
    setFences({std::max(now.acquire, least.acquire), std::max(now.release, least.release)});
  }

  void setFences(Fences fences) {
    words[0] = (words[0] & ~(uint64_t{0xf} << kAcquireShift)) |
               static_cast<uint64_t>(fences.acquire) << kAcquireShift |
               static_cast<uint64_t>(fences.release) << kReleaseShift;
  }

  bool hasBarrierBit() const { return (words[0] >> kBarrierShift & 1) != 0; }
  void setBarrierBit(bool isSet) {
    words[0] = (words[0] & ~(uint64_t{1} << kBarrierShift)) | uint64_t{isSet} << kBarrierShift;
  }

  void setCompletion(hsa_signal_t signal) { words[kCompletionWord] = signal.handle; }

  std::array<uint64_t, kWords> words;
};
static_assert(sizeof(Packet) == 64);

// A barrier-AND, which waits until `dependency`, if not null, is zero.
inline Packet barrier(Fences fences = {}, hsa_signal_t dependency = {},
                      hsa_signal_t completion = {}) {
  Packet packet = {{Packet::header(PacketType::BarrierAnd, fences), dependency.handle}};
  packet.setCompletion(completion);
  return packet;
}

// The shape of a dispatch. Per axis, it has blocks * blockSize + remainder work-items.
struct Geometry {
  std::array<uint32_t, 3> blocks = {1, 1, 1};  // full workgroups
  std::array<uint16_t, 3> blockSize = {1, 1, 1};
  std::array<uint16_t, 3> remainder = {0, 0, 0};  // work-items of a last, partial workgroup

  uint64_t workItems(size_t axis) const {
    return uint64_t{blocks[axis]} * blockSize[axis] + remainder[axis];
  }

  bool operator==(const Geometry&) const = default;
};

struct Dispatch {
  Geometry geometry;
  uint32_t privateBytes = 0;  // scratch per work-item
  uint32_t groupBytes = 0;    // LDS per workgroup
  uint64_t kernelDescriptor = 0;
  const void* kernargs = nullptr;
  Fences fences;
  bool isReadByKernel = false;
};

// What a format 4 packet points to. Zero fields mean defaults, but version 0 is rejected.
struct alignas(64) LaunchDescriptor {
  uint8_t version = 1;
  std::array<uint8_t, 63> defaults{};
};
static_assert(sizeof(LaunchDescriptor) == 64);

// Writes dispatch packets for one GPU.
class DispatchEncoder {
 public:
  // `descriptor` is needed for format 4 alone. The GPU must be able to read it, unchanged, for as
  // long as packets are in flight.
  DispatchEncoder(DispatchFormat format, const LaunchDescriptor* descriptor)
      : format_(format), descriptor_(format == DispatchFormat::Ext4 ? descriptor : nullptr) {}

  DispatchFormat format() const { return format_; }

  Packet encode(const Dispatch& dispatch) const {
    constexpr uint64_t kDimensions = 3;
    constexpr uint64_t kClusterOfOneWorkgroup = 0x01'01'01;
    const Geometry& shape = dispatch.geometry;
    Packet packet = {{
        uint64_t{shape.blockSize[0]} << 32 | uint64_t{shape.blockSize[1]} << 48,
        shape.blockSize[2],
        0,
        dispatch.privateBytes | uint64_t{dispatch.groupBytes} << 32,
        dispatch.kernelDescriptor,
        reinterpret_cast<uint64_t>(dispatch.kernargs),
    }};
    if (needsBasePacket(dispatch)) {
      packet.words[0] |= Packet::header(PacketType::Dispatch, dispatch.fences) | kDimensions << 16;
      packet.words[1] |= shape.workItems(0) << 32;
      packet.words[2] = shape.workItems(1) | shape.workItems(2) << 32;
    } else {
      packet.words[0] |= Packet::header(PacketType::Vendor, dispatch.fences) |
                         static_cast<uint64_t>(format_) << 16 | kDimensions << 24;
      packet.words[1] |= uint64_t{shape.blocks[0]} << 32;
      packet.words[2] =
          shape.blocks[1] | uint64_t{shape.blocks[2]} << 16 | kClusterOfOneWorkgroup << 32;
      packet.words[6] = reinterpret_cast<uint64_t>(descriptor_);
    }
    return packet;
  }

 private:
  // The ext formats count whole workgroups, in 16 bits for y and z. And when scratch runs short,
  // ROCr looks the stalled packet up in the ring, where ROCr 6 recognises base packets alone. A
  // kernel that reads its packet, as those of code object v4 do for gridDim, expects a base one
  // too.
  bool needsBasePacket(const Dispatch& dispatch) const {
    const Geometry& shape = dispatch.geometry;
    return format_ == DispatchFormat::Base || dispatch.privateBytes != 0 ||
           dispatch.isReadByKernel ||
           (shape.remainder[0] | shape.remainder[1] | shape.remainder[2]) != 0 ||
           (shape.blocks[1] | shape.blocks[2]) > UINT16_MAX;
  }

  DispatchFormat format_;
  const LaunchDescriptor* descriptor_;
};

}  // namespace hipshot::aql
