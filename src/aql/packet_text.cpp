#include "aql/packet_text.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <cstring>

#include "base/log.hpp"

namespace hipshot::aql {
namespace {

template <class Field>
uint64_t fieldAt(const Packet& packet, size_t offset) {
  Field field{};
  std::memcpy(&field, reinterpret_cast<const std::byte*>(&packet) + offset, sizeof field);
  return field;
}

constexpr auto u8 = fieldAt<uint8_t>;
constexpr auto u16 = fieldAt<uint16_t>;
constexpr auto u32 = fieldAt<uint32_t>;
constexpr auto u64 = fieldAt<uint64_t>;

bool isDispatch(const Packet& packet) {
  const auto format = static_cast<DispatchFormat>(u8(packet, 2));
  return packet.type() == PacketType::Dispatch ||
         (packet.type() == PacketType::Vendor &&
          (format == DispatchFormat::Ext3 || format == DispatchFormat::Ext4));
}

std::string describeDispatch(const Packet& packet) {
  const bool isBase = packet.type() == PacketType::Dispatch;
  std::string text = fmt::format(" dispatch, {}x{}x{} {} {}x{}x{}, kernel {:#x}, arguments {:#x}",
                                 u32(packet, 12), isBase ? u32(packet, 16) : u16(packet, 16),
                                 isBase ? u32(packet, 20) : u16(packet, 18),
                                 isBase ? "work-items in groups of" : "groups of", u16(packet, 4),
                                 u16(packet, 6), u16(packet, 8), u64(packet, 32), u64(packet, 40));
  if (u32(packet, 24) != 0) text += fmt::format(", {} private bytes", u32(packet, 24));
  if (u32(packet, 28) != 0) text += fmt::format(", {} shared bytes", u32(packet, 28));
  return text;
}

std::string describeWaits(const Packet& packet) {
  std::string text;
  for (uint32_t i = 0; i < Packet::kMaxDependencies; ++i) {
    const uint64_t signal = packet.words[Packet::kFirstDependencyWord + i];
    if (signal != 0) text += fmt::format("{} {:#x}", text.empty() ? ", waits for" : "", signal);
  }
  return text;
}

}  // namespace

// The command INDIRECT_BUFFER stands where a dispatch has sizes, which are never that large.
bool startsPm4Buffer(const Packet& packet) { return u32(packet, 4) == 0xc002'3f00; }

std::string_view nameOf(Scope scope) {
  return std::array{"none", "agent", "system", "invalid"}[static_cast<size_t>(scope)];
}

std::string kindOf(const Packet& packet) {
  switch (packet.type()) {
    case PacketType::Dispatch: return "base";
    case PacketType::BarrierAnd: return "barrier";
    case PacketType::Vendor:
      return startsPm4Buffer(packet) ? "PM4 buffer" : fmt::format("format {}", u8(packet, 2));
    default: return fmt::format("type {}", u8(packet, 0));
  }
}

std::string describe(const Packet& packet) {
  std::string text = kindOf(packet);
  if (isDispatch(packet)) text += describeDispatch(packet);
  if (startsPm4Buffer(packet)) {
    text += fmt::format(" of {} words at {:#x}", u32(packet, 16) & 0xf'ffff, u64(packet, 8));
  }
  if (packet.type() == PacketType::BarrierAnd) text += describeWaits(packet);
  if ((u16(packet, 0) >> Packet::kBarrierShift & 1) == 0) text += ", unordered";
  const Fences fences = packet.fences();
  if (fences.acquire != Scope::None) text += fmt::format(", {} acquire", nameOf(fences.acquire));
  if (fences.release != Scope::None) text += fmt::format(", {} release", nameOf(fences.release));
  if (const uint64_t signal = packet.words[Packet::kCompletionWord]; signal != 0) {
    text += fmt::format(", completes {:#x}", signal);
  }
  return text;
}

void logPackets(const hsa_queue_t& queue, uint64_t first, uint64_t end, uint32_t header) noexcept
    try {
  for (uint64_t index = first; index != end; ++index) {
    Packet packet = static_cast<const Packet*>(queue.base_address)[index % queue.size];
    if (index == first) std::memcpy(&packet, &header, sizeof header);
    logLine(fmt::format("  queue {} packet {}: {}", queue.id, index, describe(packet)));
  }
} catch (const std::bad_alloc&) {
  // The slots are reserved, so they must be published even if they cannot be logged.
  std::fputs("hipshot: out of host memory\n", stderr);
}

}  // namespace hipshot::aql
