// Tells when a wave is spinning on memory, so that it can give way as if it slept.
#pragma once

#include "lanes.hpp"

namespace hipshot::emulator::shader {

// A wave polls if it repeats a load that passes the caches by, at the same address and with no
// write in between. A loop may have several such loads, so one in every few is kept to compare
// with.
class PollDetector {
 public:
  // Returns whether the load is a repeat.
  bool noteLoad(U64 instruction, U64 address) {
    if (loads_ != 0 && instruction == instruction_ && address == address_) return true;
    if (loads_++ % kLongestLoop == 0) {
      instruction_ = instruction;
      address_ = address;
    }
    return false;
  }

  void noteProgress() { loads_ = 0; }

 private:
  static constexpr U32 kLongestLoop = 32;

  U32 loads_ = 0;
  U64 instruction_ = 0;
  U64 address_ = 0;
};

}  // namespace hipshot::emulator::shader
