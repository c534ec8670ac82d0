// hipshot doctor: describes the machine and tests hipshot on its GPUs.

#pragma once

#include "launcher/runtime.hpp"

namespace hipshot::tools::doctor {

struct Settings {
  Emulation emulation;
  double seconds = 60;      // of the whole self-test; 0 leaves it out
  bool hasConsent = false;  // to trials that could reset the GPU
};

// Prints the report to standard output. Returns whether there is a GPU and the defaults work on it.
bool run(const Settings& settings);

}  // namespace hipshot::tools::doctor
