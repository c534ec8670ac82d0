// Short sequences of calls that involve no graph, one or two for each family of the API.

#pragma once

#include <functional>
#include <string_view>

#include "hip_handles.hpp"

namespace hipshot::perf {

// Sets up the row of that name, and returns its step, which owns what was set up.
std::function<void()> prepareCalls(std::string_view row, const Stream& stream);

}  // namespace hipshot::perf
