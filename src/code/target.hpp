// Which code runs on which GPU.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "device/isa.hpp"

namespace hipshot::code {

// The target ID, such as "gfx90a:xnack-", in the name of an ISA or of a bundle entry. Nothing if
// the name is not that of AMD GPU machine code.
std::optional<std::string_view> targetIn(std::string_view name);

// How well code for `target` suits a GPU: zero if it cannot run there, and more for a closer match.
int suitability(std::string_view target, const device::Isa& gpu);

// Each target ID whose code the GPU runs, the closest first.
std::vector<std::string> targetsFor(const device::Isa& gpu);

// These throw hipErrorNoBinaryForGpu.
[[noreturn]] void refuseCode(const std::string& cause);
[[noreturn]] void refuseTargets(std::string_view offered, const device::Isa& gpu);

}  // namespace hipshot::code
