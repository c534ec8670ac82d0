// A program as a list of steps, and its run on several threads.
//
// The list's order is the model's. A step waits only for earlier steps that name one of its
// objects, so all others really run at once.

#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace hipshot::differential {

inline constexpr size_t kMaxThreads = 4;

// Streams, events and graphs, by the numbers that the generator gives them.
using Objects = std::bitset<32>;

class Script {
 public:
  // `run` is called with `gpu` as the current device, and throws if it sees something wrong.
  void add(size_t thread, int gpu, Objects objects, std::string text, std::function<void()> run);

  // Returns what went wrong. Steps that wait for a failed one do not run.
  std::optional<std::string> run() const;

  std::string listing() const;
  size_t size() const { return steps_.size(); }

 private:
  // For each thread, the position past one of its steps.
  using Positions = std::array<uint32_t, kMaxThreads>;

  struct Step {
    size_t thread;
    int gpu;
    Positions after;
    std::string text;
    std::function<void()> run;
  };

  std::vector<Step> steps_;
  std::array<Positions, Objects().size()> lastUses_{};
  size_t threadCount_ = 1;
};

}  // namespace hipshot::differential
