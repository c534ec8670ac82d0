// Every export, and how to call it with the arguments that a plan gives.

#pragma once

#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "prototypes.h"
#include "trial.hpp"

namespace sweep {

using Names = std::vector<std::string>;

struct Outcome {
  std::optional<hipError_t> result;  // empty if the call returns another type
  std::vector<size_t> alternatives;
  std::vector<Mistake> mistakes;

  bool succeeded() const { return result.value_or(hipSuccess) == hipSuccess; }
};

struct EntryPoint {
  // Throws if the arguments cannot be made, or a GPU faults.
  Outcome attempt(const Plan& plan) const;

  const char* name;
  void* address = nullptr;  // in the runtime of this process, which may lack it
  Names parameters;
  // Null if no header declares it.
  std::optional<hipError_t> (*call)(Trial&, void* address, const Names&) = nullptr;
};

std::span<const EntryPoint> entryPoints();

// The choices to try for an entry point's arguments: first the likeliest, and then random ones.
class Guesses {
 public:
  static constexpr int kMost = 400;

  std::vector<size_t> next();

 private:
  std::minstd_rand random_;
  bool isFirst_ = true;
};

}  // namespace sweep
