// The names of kernels and calls. A record may be delivered after its kernel has been unloaded, so
// each distinct name is kept for as long as the process lives.

#pragma once

#include <string>
#include <string_view>

#include "trace/records.hpp"

namespace hipshot::trace {

// Numbers are dense, and 0 is the empty name.
NameId nameIdOf(std::string_view text);
const std::string& textOf(NameId name);

}  // namespace hipshot::trace
