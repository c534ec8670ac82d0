#pragma once

#include <span>

#include "stream/stream.hpp"

namespace hipshot::stream {

struct GridOnStream {
  Stream* stream;
  work::KernelLaunch launch;
};

// Enqueues cooperative grids that also have a barrier in common. Each is on another GPU, none
// prints to a buffer, and no stream is being captured. It may wait for a stream with a backlog.
void submitMultiGrid(std::span<const GridOnStream> grids);

}  // namespace hipshot::stream
