#pragma once

#include <functional>

namespace hipshot::channel {

// Runs `task`, which must not throw, on a thread of ours that holds no lock. There is a thread for
// each task that is running, so one that blocks delays no other.
void runOnCallbackThread(std::function<void()> task);

}  // namespace hipshot::channel
