// The one callback through which roctracer learns of calls and of the GPUs' work.

#pragma once

#include <span>

#include "trace/records.hpp"

namespace hipshot::trace::roctracer {

// It returns 0 if it wants to hear of that operation.
using Callback = int (*)(uint32_t domain, uint32_t operation, void* data);

// Null ends the tracing.
void setCallback(Callback callback) noexcept;

// Whether it wants the call with that number. If so, it has filled in its part of `data`.
bool offerCall(uint32_t call, void* data) noexcept;

bool wantsWork() noexcept;
// No lock of a channel may be held, since roctracer can wait for its consumer.
void report(uint64_t correlation, uint32_t stream, std::span<const Activity> activities,
            bool isOfGraph);

// What roctracer calls a record's kind.
const char* nameOfCommand(uint32_t command);

}  // namespace hipshot::trace::roctracer
