// One random program. Its seed and dialect decide every call, so it is the same on each runtime.

#pragma once

#include "graph_life.hpp"

namespace hipshot::differential {

class Program {
 public:
  Program(Cells& cells, const Dialect& dialect, uint64_t seed);
  Program(const Program&) = delete;

  // Its last steps compare the cells with the model's, and destroy all that it has created.
  const Script& script() const { return writer_.script; }

 private:
  void act();
  void compare(Cells& cells);

  Writer writer_;
  Streams streams_{writer_};
  std::deque<GraphLife> graphs_;
};

}  // namespace hipshot::differential
