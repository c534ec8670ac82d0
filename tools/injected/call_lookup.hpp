// How the call timer finds the runtime's functions, and has programs find its wrappers instead.

#pragma once

#include <cstddef>

namespace hipshot::tools::ab {

// Both are by the index in kTimedCalls. The runtime's is null if it has no such function.
[[gnu::visibility("hidden")]] void* wrapperAt(size_t index);
[[gnu::visibility("hidden")]] void* findInRuntime(size_t index);

// The wrapper of the runtime's function at that address. Any other address comes back as it is.
[[gnu::visibility("hidden")]] void* wrapperOf(void* function);

}  // namespace hipshot::tools::ab
