#include "device/loader.hpp"

namespace hipshot::device {

const hsa_ven_amd_loader_1_01_pfn_t& loader() {
  static const auto functions = [] {
    hsa_ven_amd_loader_1_01_pfn_t table{};
    check(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof table, &table),
          "find ROCr's loader");
    return table;
  }();
  return functions;
}

const std::byte* hostCopyOf(uint64_t address) {
  const void* copy = nullptr;
  check(
      loader().hsa_ven_amd_loader_query_host_address(reinterpret_cast<const void*>(address), &copy),
      "read loaded code");
  return static_cast<const std::byte*>(copy);
}

std::vector<hsa_executable_symbol_t> symbolsOf(hsa_executable_t executable, hsa_agent_t agent) {
  std::vector<hsa_executable_symbol_t> symbols;
  const auto append = [](hsa_executable_t, hsa_agent_t, hsa_executable_symbol_t symbol, void* to) {
    return appendTo<decltype(symbols)>(symbol, to);
  };
  check(hsa_executable_iterate_agent_symbols(executable, agent, append, &symbols), "list symbols");
  return symbols;
}

bool hasKind(hsa_executable_symbol_t symbol, hsa_symbol_kind_t kind) {
  return symbolInfo<hsa_symbol_kind_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE) == kind;
}

std::string nameOf(hsa_executable_symbol_t symbol) {
  std::string name(symbolInfo<uint32_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH), '\0');
  check(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.data()),
        "query a symbol");
  return name;
}

}  // namespace hipshot::device
