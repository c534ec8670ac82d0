// What strict mode keeps for all the GPUs of a process.
#pragma once

#include "strict/accesses.hpp"
#include "strict/findings.hpp"
#include "strict/ordering.hpp"
#include "strict/signals.hpp"

namespace hipshot::emulator::strict {

// Threading: guarded by the scheduler's lock.
struct Checker {
  Findings findings;
  Ordering ordering;
  Accesses accesses{ordering, findings};
  Signals signals{ordering, accesses, findings};
};

}  // namespace hipshot::emulator::strict
