// Looking again and again at what no interrupt announces. Each of the two services has a thread
// only while it has something to look at. A check must neither throw nor wait, and returns true
// when it need not be called again.

#pragma once

#include <functional>

namespace hipshot {

// For what a stream is waiting for. The checks come at once, and then less and less often: an
// answer is late by an eighth of the time waited, or by 20 ms if that is less.
void pollUntil(std::function<bool()> isDone);

// For giving back what is no longer needed, four times a second. Returns false if the process is
// too short of memory or threads to start on it.
bool tidyUntil(std::function<bool()> isDone) noexcept;

}  // namespace hipshot
