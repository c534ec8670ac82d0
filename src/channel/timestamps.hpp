// The times that a GPU leaves in the signal of a packet or a copy.

#pragma once

#include <span>

#include "aql/signal.hpp"
#include "trace/records.hpp"

namespace hipshot::channel {

// Gives the activity its times in the GPU's ticks. The signal must have been completed by its
// packet.
inline void readTicks(hsa_signal_t signal, trace::Activity& activity) {
  const auto& stamped = *reinterpret_cast<const amd_signal_t*>(signal.handle);
  activity.begin = stamped.start_ts;
  activity.end = stamped.end_ts;
}

// The same for a copy that either a packet or an engine has done. An engine's times are nanoseconds
// already.
void readCopyTimes(hsa_signal_t signal, trace::Activity& activity);

// Turns the ticks of all but the engines' activities into nanoseconds. One thread at a time.
void convertTicks(std::span<trace::Activity> activities);

// It must come before a copy whose times are wanted is given to an engine.
void timeCopyEngines();

}  // namespace hipshot::channel
