#pragma once

#include <cstdint>

#include "base/observers.hpp"

namespace hipshot::trace {

// The HIP call that some work comes from, as each observer knows it.
struct Cause {
  // Whether anyone wants the GPU's timestamps of the work.
  bool isWanted() const { return isForFile() || isForRoctracer; }
  bool isForFile() const { return callBegin != 0; }

  uint64_t callBegin = 0;
  int32_t thread = 0;
  bool isForRoctracer = false;
  uint64_t correlation = 0;  // roctracer's number for the call
};

// The cause of the work that this thread submits, for as long as it exists.
class CauseScope {
 public:
  explicit CauseScope(const Cause& cause) noexcept;
  CauseScope(const CauseScope&) = delete;
  CauseScope& operator=(const CauseScope&) = delete;
  ~CauseScope();

 private:
  const Cause outer_;
};

Cause currentCause() noexcept;

inline bool isWorkWanted() { return isObserved() && currentCause().isWanted(); }

}  // namespace hipshot::trace
