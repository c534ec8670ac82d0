// The self-tests of `hipshot doctor` and `hipshot tune`. They use HIP's public API alone, so all
// but one run on stock too.

#pragma once

#include <string>
#include <string_view>

#include "launcher/process.hpp"

namespace hipshot::tools::probe {

// Runs rounds of a check on the current GPU, and on others if it is about them, one round at least
// and until the time is up. Returns the verdict with how much was checked; throws at a failure.
std::string repeatCheck(std::string_view name, Seconds duration);

}  // namespace hipshot::tools::probe
