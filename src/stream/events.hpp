// What the host asks of an event. Both mean its latest record, by any process that shares it.

#pragma once

#include "channel/event.hpp"

namespace hipshot::stream {

bool query(const channel::Event& event);
void synchronize(const channel::Event& event);

}  // namespace hipshot::stream
