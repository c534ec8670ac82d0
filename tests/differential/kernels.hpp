#pragma once

namespace hipshot::differential {

// One step of arithmetic. The order of any two on one word shows in its value.
struct Mix {
  constexpr void apply() const { *output = ((*old * 31 + *first) * 31 + *second) * 31 + salt; }

  unsigned* output;
  const unsigned* old;
  const unsigned* first;
  const unsigned* second;
  unsigned salt;
};

// A kernel of one work-item that applies its one argument, a Mix.
void* mixKernel(bool usesScratch);

}  // namespace hipshot::differential
