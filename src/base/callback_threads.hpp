#pragma once

#include <functional>

namespace hipshot {

// Runs `task`, which must not throw, on a thread of ours that holds no lock. There is a thread for
// each task that is running, so one that blocks delays no other. If it throws, the caller
// still has the task.
void runOnCallbackThread(std::function<void()>&& task);

// For a task that is about to end, and will wait for nothing more. The next task that it starts
// then runs on its own thread, which saves waking another.
void offerThisThread() noexcept;
// Whether no task has taken up that offer yet.
bool isThisThreadOffered() noexcept;

}  // namespace hipshot
