// What the process knows once a GPU has gone wrong. ROCr would print a line and abort; these
// handlers turn the fault into an error that every later wait returns.
//
// Threading: ROCr calls the handlers on its event thread.

#pragma once

#include "base/error.hpp"
#include "base/hsa.hpp"

namespace hipshot::device {

class Device;
struct Queue;

// A fault stops queues for good, and other GPUs may be waiting for those. So the first fault is
// reported and kept for the whole process.
void recordFault(const Device& device, hipError_t code, const std::string& cause);

// Null until there is one. It then stays, unchanged, for the life of the process.
const Error* firstFault();

// Every wait calls it, so that none outlasts a fault.
void throwIfFaulted();

// Whether this is a child that was forked after the GPUs were started. Every call then fails, and
// what runs unasked, as at exit, must leave them alone.
bool belongsToParent();

// Claims the memory faults and hardware exceptions of our GPUs.
void watchForFaults();

// The callback for hsa_queue_create, whose data is the Device.
void onQueueError(hsa_status_t status, hsa_queue_t* queue, void* device);

// Lets a fault's message name the kernels in that queue's ring.
void watchForFaults(Queue& queue);
void stopWatching(const Queue& queue) noexcept;

}  // namespace hipshot::device
