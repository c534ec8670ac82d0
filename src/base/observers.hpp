// Who is watching the work of this process. docs/profilers.md says what each of them gets.

#pragma once

#include <atomic>
#include <cstdint>

namespace hipshot {

enum class Observer : uint8_t {
  TraceFile = 1,  // `hipshot trace`
  Roctracer = 2,
  Tool = 4,  // one that rocprofiler-register has given the tables of calls
};

[[gnu::visibility("hidden")]] inline constinit std::atomic<uint8_t> observers = 0;

// For hot paths: without an observer, this comparison is all that they pay.
inline bool isObserved() { return observers.load(std::memory_order_relaxed) != 0; }

inline bool isObservedBy(Observer observer) {
  return (observers.load(std::memory_order_relaxed) & static_cast<uint8_t>(observer)) != 0;
}

inline void setObserver(Observer observer, bool isWatching) {
  const auto bit = static_cast<uint8_t>(observer);
  isWatching ? observers.fetch_or(bit) : observers.fetch_and(~bit);
}

}  // namespace hipshot
