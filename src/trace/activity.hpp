#pragma once

#include "trace/records.hpp"
#include "work/operation.hpp"

namespace hipshot::trace {

// What is known of an activity before it has run: all but its queue and its times. The operation's
// route must dispatch.
Activity activityOf(const work::Operation& operation);
Activity activityOf(const code::Kernel& kernel, uint64_t workgroups, uint32_t workgroupSize);

}  // namespace hipshot::trace
