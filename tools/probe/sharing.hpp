// The self-test of memory and events that two processes share.

#pragma once

#include <string_view>

#include "trial.hpp"

namespace hipshot::tools::probe {

// Runs random steps, and then has another process copy one row to another behind them. That process
// takes the trial's last GPU.
void shareWithAnotherProcess(Trial& trial);

// The other process's part.
void acceptInvitation(std::string_view invitation);

}  // namespace hipshot::tools::probe
