// An export as its observers know it.

#pragma once

#include <atomic>
#include <cstdint>
#include <type_traits>

#include "base/hip.hpp"

namespace hipshot::abi {

using AnyFunction = void (*)();

struct CallFacts;

struct EntryPoint {
  const char* name;  // its slot's, so that one call under two symbols has one name
  AnyFunction body;
  // The two that follow are addresses of pointers to functions of the export's own type.
  void* slot;                 // in one of the tools' tables; null if they have none for it
  const void* observedEntry;  // null if it is never observed
  mutable std::atomic<const CallFacts*> facts = nullptr;  // found at its first observed call
};

// One argument of a call, with as much of its type as a reader needs.
struct Argument {
  enum class Kind : uint8_t {
    Signed,
    Unsigned,
    Float,
    Pointer,
    HandleOrStub,  // It may name a kernel.
    PointerToPointer,
    Text,
    Dimensions,
    KernelNode,
    Structure,
  };

  template <class T>
  static constexpr Kind kindOf() {
    if constexpr (std::is_same_v<T, const void*> || std::is_same_v<T, hipFunction_t>) {
      return Kind::HandleOrStub;
    } else if constexpr (std::is_same_v<T, const char*>) {
      return Kind::Text;
    } else if constexpr (std::is_same_v<T, const hipKernelNodeParams*>) {
      return Kind::KernelNode;
    } else if constexpr (std::is_pointer_v<T>) {
      return std::is_pointer_v<std::remove_pointer_t<T>> ? Kind::PointerToPointer : Kind::Pointer;
    } else if constexpr (std::is_class_v<T>) {
      return std::is_same_v<T, dim3> ? Kind::Dimensions : Kind::Structure;
    } else if constexpr (std::is_same_v<T, float>) {
      return Kind::Float;
    } else {
      return std::is_same_v<T, int> ? Kind::Signed : Kind::Unsigned;
    }
  }

  template <class T>
  explicit Argument(const T& value)
      : address(static_cast<const void*>(&value)),
        bytes(sizeof(T)),
        kind(kindOf<T>()) {}  // NOLINT(bugprone-sizeof-expression)

  const void* address;
  uint32_t bytes;
  Kind kind;
};

}  // namespace hipshot::abi
