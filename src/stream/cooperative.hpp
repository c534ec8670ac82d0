#pragma once

#include <cstdint>
#include <functional>

#include "stream/channel.hpp"

namespace hipshot::stream {

// Two cooperative grids that each got part of a GPU would wait for each other for ever. So what
// `enqueue` gives the channel runs after the last such work of these devices, one bit for each, and
// before their next.
void takeCooperativeTurn(Channel& channel, uint64_t devices, const std::function<void()>& enqueue);

}  // namespace hipshot::stream
