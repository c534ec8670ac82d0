// hipshot tune: finds the fastest way to publish graphs that works on each GPU, for the library to
// use.

#pragma once

#include "launcher/runtime.hpp"

namespace hipshot::tools::tune {

struct Settings {
  Emulation emulation;
  double seconds = 30;      // of the trials for right results, on each kind of GPU
  bool hasConsent = false;  // to trials that could reset the GPU
  bool forgets = false;
};

// Prints the trials to standard output. Returns whether every kind of GPU has been tuned.
bool run(const Settings& settings);

}  // namespace hipshot::tools::tune
