// The lines of HIPSHOT_LOG=calls.

#pragma once

#include "abi/observation/entry_point.hpp"
#include "abi/observation/parameters.hpp"

namespace hipshot::abi {

struct LoggedCall {
  std::string_view name;
  bool hasKnownType;
  std::span<const Argument> arguments;
  std::span<const Parameter> parameters;  // empty if their names are not known
};

void logBeginning(const LoggedCall& call);
// A success has a line only if it has made something, such as a stream or an allocation.
void logResult(const LoggedCall& call, hipError_t result);

}  // namespace hipshot::abi
