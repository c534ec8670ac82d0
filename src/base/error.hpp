// Errors travel as exceptions, from where the cause is known to the entry point, which turns them
// into HIP's codes. Code that throws leaves every object as it found it.

#pragma once

#include <stdexcept>
#include <string>

#include "base/hip.hpp"

namespace hipshot {

class Error : public std::runtime_error {
 public:
  Error(hipError_t code, const std::string& cause) : std::runtime_error(cause), code_(code) {}
  hipError_t code() const { return code_; }

 private:
  hipError_t code_;
};

// Out of line, so that a check costs a hot path one branch.
[[noreturn]] void fail(hipError_t code, const char* cause);
[[noreturn]] void fail(hipError_t code, const std::string& cause);

// `cause` says what is wrong when the condition does not hold.
inline void require(bool condition, hipError_t code, const char* cause) {
  if (!condition) [[unlikely]] {
    fail(code, cause);
  }
}

inline void require(bool condition, const char* cause) {
  require(condition, hipErrorInvalidValue, cause);
}

// The exception being handled, whatever its type, as HIP would report it.
Error currentError();

}  // namespace hipshot
