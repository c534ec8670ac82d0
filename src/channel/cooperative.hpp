// Grids whose workgroups wait for each other, and so must all be resident at once.
//
// Where the grid barrier is made of atomics, they run on their streams' own queues and take turns.
// Where it is the global wave sync (GWS) unit, they run on the one queue of the GPU that has it.

#pragma once

#include <functional>
#include <span>

#include "channel/channel.hpp"
#include "device/device_set.hpp"

namespace hipshot::stream {
class Stream;
}

namespace hipshot::channel {

// Two cooperative grids that each got part of a GPU would wait for each other for ever. So what
// `enqueue` gives the channel runs after the last such work of these devices, and before their
// next.
void takeCooperativeTurn(Channel& channel, device::DeviceSet devices,
                         const std::function<void()>& enqueue);

// Does what Stream::submit() would, but without a trip through the host where it can.
void submitCooperative(stream::Stream& stream, const work::KernelLaunch& launch);

// Runs a grid on the cooperative queue, and returns when it has finished. All work that it depends
// on must have finished.
void runCooperativeGrid(const work::KernelLaunch& launch);

struct GridOnStream {
  stream::Stream* stream;
  work::KernelLaunch launch;
};

// Enqueues cooperative grids that also have a barrier in common. Each is on another GPU, none
// prints to a buffer, and no stream is being captured. It may wait for a stream with a backlog.
void submitMultiGrid(std::span<const GridOnStream> grids);

}  // namespace hipshot::channel
