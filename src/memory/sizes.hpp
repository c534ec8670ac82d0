// Arithmetic on the sizes that programs give. A result too large for size_t becomes its largest
// value, which no range of memory can hold, so the check of the bounds refuses it.

#pragma once

#include <cstddef>
#include <cstdint>

namespace hipshot::memory {

inline size_t sum(size_t a, size_t b) { return __builtin_add_overflow(a, b, &a) ? SIZE_MAX : a; }

inline size_t product(size_t a, size_t b) {
  return __builtin_mul_overflow(a, b, &a) ? SIZE_MAX : a;
}

}  // namespace hipshot::memory
