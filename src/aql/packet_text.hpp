// Packets in words, for people. They are decoded from their bytes, as a GPU would.

#pragma once

#include <string>
#include <string_view>

#include "aql/packet.hpp"

namespace hipshot::aql {

// It can still tell once the GPU has overwritten the header.
bool startsPm4Buffer(const Packet& packet);

std::string_view nameOf(Scope scope);

// "barrier", "PM4 buffer", or a dispatch's format: "base", "format 3" or "format 4".
std::string kindOf(const Packet& packet);

// Every field that is in use, on one line.
std::string describe(const Packet& packet);

// Logs the packets of a ring from index `first` up to `end`, of which the first still lacks its
// `header`.
[[gnu::cold]] void logPackets(const hsa_queue_t& queue, uint64_t first, uint64_t end,
                              uint32_t header) noexcept;

}  // namespace hipshot::aql
