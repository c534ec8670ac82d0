// What all parts of the generator share while they write one program.

#pragma once

#include <deque>
#include <random>

#include "script.hpp"
#include "work.hpp"

namespace hipshot::differential {

// What a program leaves out. All of it is allowed, and hipshot does all of it.
struct Dialect {
  int gpus = 1;
  // Only what stock gets right too. docs/random-programs.md lists the rest.
  bool suitsStock = false;
};

class Writer {
 public:
  Writer(const Cells& cells, const Dialect& dialect, uint64_t seed);

  // The standard's distributions differ between libraries, and a seed must name one program.
  size_t below(size_t limit) { return random_() % limit; }
  bool oneIn(size_t count) { return below(count) == 0; }
  auto& anyOf(auto& items) { return items[below(std::size(items))]; }
  Cell anyCell(const CellSet& cells);
  // Mostly from 1 to `usual`. In a program that runs far ahead, now and then up to `longest`.
  size_t anyLength(size_t usual, size_t longest);

  // Work that stays within `allowed`, or null if there is none of that kind. It tends to read
  // the `fresh` cells.
  const Work* makeWork(Work::Kind kind, int gpu, const Access& allowed = kAnyAccess,
                       const CellSet& fresh = {});
  // What a node of that work may be changed to. It is itself within `allowed`.
  const Work* makeVariant(const Work& work, Access allowed);
  Work::Kind anyKind();

  void changeThread() { thread_ = below(threadCount_); }
  void step(int gpu, Objects objects, std::string text, std::function<void()> run) {
    script.add(thread_, gpu, objects, std::move(text), std::move(run));
  }
  // A step whose call must fail so.
  void refusal(int gpu, Objects objects, std::string text, hipError_t expected,
               std::function<hipError_t()> call);

  const Cells& cells;
  const bool suitsStock;

  // What sets this program apart. Each has only some features, so that those meet often.
  int gpus;
  bool runsFarAhead;  // It has long loops, and its streams seldom follow each other through the
                      // host.
  bool hasLargeGraphs;
  bool hasConditionals;
  CellSet used;  // The fewer there are, the more depends on each other.

  Script script;
  Values model{};

 private:
  const Work* makeLargeCopy(int gpu, const Access& allowed);

  std::mt19937_64 random_;
  std::deque<Work> works_;
  size_t threadCount_;
  size_t thread_ = 0;
  std::vector<Work::Kind> kinds_;
};

}  // namespace hipshot::differential
