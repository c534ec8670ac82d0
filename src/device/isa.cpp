#include "device/isa.hpp"

#include <vector>

#include "base/hsa.hpp"

namespace hipshot::device {

Isa Isa::parse(std::string name) {
  Isa isa;
  isa.target = name.substr(name.find("gfx"));
  isa.processor = isa.target.substr(0, isa.target.find(':'));
  isa.name = std::move(name);
  // After "gfx" come a decimal major and two hexadecimal digits, and a variant may follow a dash.
  const std::string digits = isa.processor.substr(0, isa.processor.find('-')).substr(3);
  isa.major = std::stoi(digits.substr(0, digits.size() - 2));
  isa.minor = std::stoi(digits.substr(digits.size() - 2, 1), nullptr, 16);
  isa.stepping = std::stoi(digits.substr(digits.size() - 1), nullptr, 16);
  return isa;
}

Isa Isa::of(hsa_agent_t gpu) {
  std::vector<hsa_isa_t> isas;  // The GPU's own comes first, before any generic one.
  check(hsa_agent_iterate_isas(gpu, appendTo<decltype(isas)>, &isas), "list a GPU's ISAs");
  uint32_t length = 0;
  check(hsa_isa_get_info_alt(isas.at(0), HSA_ISA_INFO_NAME_LENGTH, &length), "query an ISA");
  std::vector<char> name(length + 1);
  check(hsa_isa_get_info_alt(isas[0], HSA_ISA_INFO_NAME, name.data()), "query an ISA");
  return parse(name.data());
}

}  // namespace hipshot::device
