// Memory that one stream allocates and another frees, round after round, with no wait by the host.

#pragma once

#include "streams.hpp"

namespace hipshot::differential {

// Writes the rounds of one such loop.
void handOverMemory(Writer& writer, Streams& streams);

}  // namespace hipshot::differential
