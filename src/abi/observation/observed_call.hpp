#pragma once

#include <optional>

#include "abi/observation/call_log.hpp"
#include "trace/cause.hpp"

namespace hipshot::abi {

// Tells the log, `hipshot trace` and roctracer of one call, from its beginning to its end. Whatever
// goes wrong with that, the call is made.
class ObservedCall {
 public:
  // `arguments` is nothing if the call's type is not known.
  ObservedCall(const EntryPoint& entry,
               std::optional<std::span<const Argument>> arguments) noexcept;
  ObservedCall(const ObservedCall&) = delete;
  ObservedCall& operator=(const ObservedCall&) = delete;
  ~ObservedCall();

  hipError_t result = hipSuccess;

 private:
  // The runtime fills in the arguments, and roctracer the rest.
  struct RoctracerData {
    using Phase = void (*)(hip_api_id_t, RoctracerData*);

    hip_api_data_t call;
    uint64_t enterTime;
    uint64_t userData;
    Phase enter;
    Phase exit;
  };

  void enterRoctracer(trace::Cause& cause);

  const CallFacts* facts_ = nullptr;
  uint64_t observations_ = 0;  // channel::hostObservations as it began
  LoggedCall call_{};
  std::optional<RoctracerData> roctracer_;
  std::optional<trace::CauseScope> scope_;
};

}  // namespace hipshot::abi
