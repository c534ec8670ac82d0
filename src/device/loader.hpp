// Asking ROCr's loader about loaded code.

#pragma once

#include <hsa/hsa_ven_amd_loader.h>

#include <string>
#include <vector>

#include "base/hsa.hpp"

namespace hipshot::device {

const hsa_ven_amd_loader_1_01_pfn_t& loader();

// Where the loader keeps the host's copy of loaded code: relocated, and as no kernel has changed
// it.
const std::byte* hostCopyOf(uint64_t address);

std::vector<hsa_executable_symbol_t> symbolsOf(hsa_executable_t executable, hsa_agent_t agent);

template <class T>
T symbolInfo(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute) {
  T value{};
  check(hsa_executable_symbol_get_info(symbol, attribute, static_cast<void*>(&value)),
        "query a symbol");
  return value;
}

bool hasKind(hsa_executable_symbol_t symbol, hsa_symbol_kind_t kind);
std::string nameOf(hsa_executable_symbol_t symbol);

}  // namespace hipshot::device
