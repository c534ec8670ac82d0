// A GPU's copy engines (SDMA), which move data across a link while the compute units do other work.

#pragma once

#include <span>

#include "channel/timeline.hpp"
#include "work/operation.hpp"

namespace hipshot::channel {

class CopyEngines;

// A copy that an engine has taken. It must be kept until the copy has finished, and its signals
// must outlast it.
class EngineCopy {
 public:
  struct Signals {
    std::span<const hsa_signal_t> dependencies;
    hsa_signal_t completion;
    // It is zero once nothing keeps the copy from running. Null if nothing does now.
    hsa_signal_t readiness;
  };

  // Gives a copy that is routed to the engines to one of them. The packets that complete its
  // dependencies must have been published, and must release at system scope.
  //
  // An engine works in order, so a copy that waits holds up all behind it. None is therefore put
  // behind another channel's that is still waiting. If that leaves no engine, or if their rings are
  // full, the result is null and a kernel has to do the copy.
  static EngineCopy tryToStart(const work::Copy& copy, const Signals& signals,
                               const Timeline& client) noexcept;

  EngineCopy() = default;
  EngineCopy(EngineCopy&& other) noexcept { *this = std::move(other); }
  EngineCopy& operator=(EngineCopy&& other) noexcept;
  ~EngineCopy();

  explicit operator bool() const { return engines_ != nullptr; }

 private:
  friend CopyEngines;

  CopyEngines* engines_ = nullptr;
  uint32_t engine_ = 0;
  uint32_t ringBytes_ = 0;
  uint64_t serial_ = 0;
};

}  // namespace hipshot::channel
