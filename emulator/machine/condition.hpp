#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace hipshot::emulator {

// What must hold before a packet may start.
struct Condition {
  enum class Rule { AllZero, AnyZero, Equal, NotEqual, Less, AtLeast };

  std::span<const uint64_t> handles() const { return {signals.data(), count}; }

  // Whether one of its signals is satisfied by that value.
  bool accepts(int64_t current) const {
    switch (rule) {
      case Rule::Equal: return (current & mask) == value;
      case Rule::NotEqual: return (current & mask) != value;
      case Rule::Less: return (current & mask) < value;
      case Rule::AtLeast: return (current & mask) >= value;
      default: return current == 0;
    }
  }

  Rule rule;
  unsigned count;
  std::array<uint64_t, 5> signals;  // the first `count`, none null
  int64_t value;                    // these two are for the comparing rules
  int64_t mask;
};

}  // namespace hipshot::emulator
