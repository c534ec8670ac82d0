#pragma once

namespace hipshot::differential {

// One step of arithmetic. The order of any two on one word shows in its value.
struct Mix {
  constexpr void apply() const { *output = ((*old * 31 + *first) * 31 + *second) * 31 + salt; }
  constexpr Mix into(unsigned* word) const { return {word, old, first, second, salt}; }

  unsigned* output;
  const unsigned* old;
  const unsigned* first;
  const unsigned* second;
  unsigned salt;
};

// A kernel of one work-item that applies its one argument, a Mix.
void* mixKernel(bool usesScratch);

// Up to two more than a conditional node has bodies, so that each way out is taken.
constexpr unsigned decisionFrom(unsigned word, unsigned bodyCount) {
  return word / 64 % (bodyCount + 2);
}
// Takes a Mix, a condition and a count of bodies. Applies the Mix, and decides from its output.
void* decideKernel();

// Reaches zero within three rounds.
constexpr unsigned nextRound(unsigned round) { return (round % 3 + 1) % 3; }
// Takes a word's address and a condition, and sets both to the next round.
void* countRoundKernel();

}  // namespace hipshot::differential
