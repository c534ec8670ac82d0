// The operations that the host carries out in a channel's order, since no GPU can alone.

#pragma once

#include "channel/channel.hpp"
#include "channel/shared_event.hpp"

namespace hipshot::host {

// For work that is routed to the host. Null work gives a step that is passed over.
channel::HostStep stepFor(Ref<const work::Work> work);

// Runs a kernel that prints to a buffer, waits for it, and prints the buffer.
void runAndPrint(work::KernelLaunch launch, channel::Channel& channel);

// These tell other processes of a record, and wait for their latest, with a host function each.
void recordShared(const std::shared_ptr<channel::SharedEvent>& event, channel::Channel& channel);
void followShared(const std::shared_ptr<channel::SharedEvent>& event, channel::Channel& channel);

}  // namespace hipshot::host
