#pragma once

#include "streams.hpp"

namespace hipshot::differential {

// Writes one wrong use of a stream or an event, with its error code. It must change no cell.
void misuseStream(Writer& writer, Streams& streams);

}  // namespace hipshot::differential
