#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

namespace hipshot {

// Lets std::visit take one lambda per alternative.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// The process's one T, made on first use and never destroyed: programs call HIP from their static
// destructors, and our threads run until the process ends.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

constexpr size_t divideRoundingUp(size_t value, size_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr size_t roundUp(size_t value, size_t multiple) {
  return divideRoundingUp(value, multiple) * multiple;
}

// The kernel's number for the calling thread. glibc 2.28, the oldest that we run on, has no gettid.
inline pid_t threadId() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace hipshot
