#include "abi/observation/call_log.hpp"

#include <fmt/format.h>

#include <cstring>

#include "abi/call.hpp"
#include "base/demangle.hpp"
#include "code/module.hpp"
#include "code/registry.hpp"

namespace hipshot::abi {
namespace {

using Kind = Argument::Kind;

// The host is little-endian, so a narrower argument widens.
template <class T>
T valueOf(const Argument& argument) {
  T value{};
  std::memcpy(static_cast<void*>(&value), argument.address,
              std::min<size_t>(sizeof(T), argument.bytes));  // NOLINT(bugprone-sizeof-expression)
  return value;
}

std::string textOf(const void* pointer) { return pointer ? fmt::format("{}", pointer) : "null"; }

std::string textOf(dim3 size) { return fmt::format("{}x{}x{}", size.x, size.y, size.z); }

std::string kernelOrAddress(const void* function) {
  if (const code::Kernel* kernel = code::findFunction(function)) return demangled(kernel->name);
  const char* symbol = code::kernelNameOf(function);
  return symbol != nullptr ? demangled(symbol) : textOf(function);
}

std::string textOf(const Argument& argument) {
  constexpr size_t kMostCharacters = 1024;
  switch (argument.kind) {
    case Kind::Signed: return fmt::to_string(valueOf<int>(argument));
    case Kind::Unsigned: return fmt::to_string(valueOf<uint64_t>(argument));
    case Kind::Float: return fmt::to_string(valueOf<float>(argument));
    case Kind::HandleOrStub: return kernelOrAddress(valueOf<const void*>(argument));
    case Kind::Dimensions: return textOf(valueOf<dim3>(argument));
    case Kind::Structure: return "{...}";
    case Kind::Text:
      if (const auto* text = valueOf<const char*>(argument)) {
        return fmt::format("\"{}\"", std::string_view(text, strnlen(text, kMostCharacters)));
      }
      break;
    case Kind::KernelNode:
      if (const auto* node = valueOf<const hipKernelNodeParams*>(argument)) {
        return fmt::format("{{{}, {}, {}}}", kernelOrAddress(node->func), textOf(node->gridDim),
                           textOf(node->blockDim));
      }
      break;
    case Kind::Pointer:
    case Kind::PointerToPointer: break;
  }
  return textOf(valueOf<const void*>(argument));
}

std::string labelOf(const LoggedCall& call, size_t position) {
  return position < call.parameters.size() ? call.parameters[position].name + std::string("=") : "";
}

}  // namespace

void logBeginning(const LoggedCall& call) {
  std::string arguments = call.hasKnownType ? "" : "...";
  for (size_t position = 0; position < call.arguments.size(); ++position) {
    arguments += (position == 0 ? "" : ", ") + labelOf(call, position);
    arguments += textOf(call.arguments[position]);
  }
  logLine(fmt::format("{}({})", call.name, arguments));
}

void logResult(const LoggedCall& call, hipError_t result) {
  const std::string cause = takeCauseOfFailure();
  if (result != hipSuccess) {
    return logLine(fmt::format("{} -> {}{}{}", call.name, hipGetErrorName(result),
                               cause.empty() ? "" : ": ", cause));
  }
  if (!cause.empty()) return logLine(fmt::format("{}: {}", call.name, cause));  // It has no result.
  // By HIP's custom, what a call makes goes to its first argument.
  if (call.name.starts_with("__") || call.arguments.empty() ||
      call.arguments[0].kind != Kind::PointerToPointer)
    return;
  if (const auto* made = valueOf<void* const*>(call.arguments[0])) {
    logLine(fmt::format("{} -> {}{}", call.name, labelOf(call, 0), textOf(*made)));
  }
}

}  // namespace hipshot::abi
