#pragma once

#include "channel/channel.hpp"

namespace hipshot::stream {

// Gives an eager operation to the channel of `stream`, by its route. If it `waits`, the operation
// has finished when this returns.
void enqueue(const work::Operation& operation, hipStream_t stream, channel::Channel& channel,
             bool waits);

}  // namespace hipshot::stream
