// Copies that no one GPU can do alone: of pageable memory, or between GPUs that cannot map each
// other.

#pragma once

#include "channel/channel.hpp"

namespace hipshot::host {

// Whether the copy is from pageable memory and can be read into staging buffers at once.
bool canUpload(const work::Copy& copy);

// Reads the source now, and returns while the GPU may still be fetching it.
channel::Channel::Completion upload(const work::Copy& copy, channel::Channel& channel);

// Copies through staging buffers or by pinning, and returns when that has finished. The work of the
// copy's own GPU goes to `channel`, so only the CPU and other GPUs run ahead of its earlier work.
void copyInStages(const work::Copy& copy, channel::Channel& channel);

}  // namespace hipshot::host
