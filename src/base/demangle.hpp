#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string>

namespace hipshot {

// A C++ symbol as its source spells it, with the signature. Any other name stays as it is.
inline std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;  // The demangler takes a short C name for a type.
  const std::unique_ptr<char, decltype(&std::free)> name(
      ::abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

}  // namespace hipshot
