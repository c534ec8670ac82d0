#pragma once

#include <initializer_list>

#include "support.hpp"

namespace test {

// A number in pinned memory that kernels and host functions append digits to. Reading it waits for
// nothing, so it shows what has run so far, and in what order.
class Digits {
 public:
  Digits() {
    REQUIRE_OK(hipHostMalloc(memory_.out(), sizeof(unsigned),
                             hipHostMallocCoherent | hipHostMallocPortable));
    *address() = 0;
  }

  void append(hipStream_t stream, unsigned digit) const {
    appendDigit<<<1, 1, 0, stream>>>(address(), digit);
  }

  template <unsigned kDigit>
  hipError_t appendOnHost(hipStream_t stream) const {
    const auto append = [](void* data) {
      auto* value = static_cast<unsigned*>(data);
      *value = withDigit(*value, kDigit);
    };
    return hipLaunchHostFunc(stream, append, address());
  }

  unsigned value() const { return __atomic_load_n(address(), __ATOMIC_ACQUIRE); }
  unsigned* address() const { return static_cast<unsigned*>(memory_.get()); }

 private:
  Owned<void*, hipHostFree> memory_;
};

constexpr unsigned inOrder(std::initializer_list<unsigned> digits) {
  unsigned value = 0;
  for (const unsigned digit : digits) value = withDigit(value, digit);
  return value;
}

}  // namespace test
