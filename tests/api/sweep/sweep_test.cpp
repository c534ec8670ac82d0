// Calls every export with one bad argument at a time. It first searches for arguments that succeed,
// so that no earlier check hides the bad one. No call may crash or fault a GPU, and one that gets a
// dead or foreign handle, or a size that no machine has, must fail. `-c NAME` sweeps one.

#include <catch2/catch_test_macros.hpp>
#include <set>
#include <utility>

#include "entry_points.hpp"
#include "exceptions.hpp"

namespace sweep {
namespace {

void tryMistakes(const EntryPoint& entry, Plan plan, const Outcome& good) {
  for (size_t i = 0; i < good.mistakes.size(); ++i) {
    const Mistake& mistake = good.mistakes[i];
    const std::string label = mistake.labelIn(entry.name);
    INFO(label);
    plan.mistake = i;
    const bool isRefused = entry.attempt(plan).result != hipSuccess;
    if (mistake.isAlwaysWrong) CHECK((isRefused || isListed(kTakeAnything, label)));
  }
}

void sweep(const EntryPoint& entry) {
  constexpr int kRoundsOnceSucceeded = 24;
  REQUIRE(entry.address != nullptr);
  const Outcome first = entry.attempt({});
  bool isUnsupported = false;

  // Every alternative at every place gets its turn in a call that succeeds, if one is found.
  std::set<std::pair<size_t, size_t>> covered;
  bool hasSucceeded = false;
  Guesses guesses;
  for (int round = 0; round < (hasSucceeded ? kRoundsOnceSucceeded : Guesses::kMost); ++round) {
    const Plan plan = {.choices = guesses.next()};
    const Outcome outcome = entry.attempt(plan);
    if (outcome.alternatives.empty()) round = Guesses::kMost;
    isUnsupported |= outcome.result == hipErrorNotSupported;
    if (!outcome.succeeded()) continue;
    bool isNew = !std::exchange(hasSucceeded, true);
    for (size_t place = 0; place < outcome.alternatives.size(); ++place) {
      const size_t choice = place < plan.choices.size() ? plan.choices[place] : 0;
      isNew |= covered.emplace(place, choice % outcome.alternatives[place]).second;
    }
    if (isNew) tryMistakes(entry, plan, outcome);
  }
  if (hasSucceeded) return;
  {
    INFO(entry.name
         << ": no arguments succeed; teach arguments.cpp or prepare() what the call needs");
    CHECK((isUnsupported || isListed(kNeverSucceed, entry.name)));
  }
  tryMistakes(entry, {}, first);
}

TEST_CASE("every entry point survives bad arguments") {
  for (const EntryPoint& entry : entryPoints()) {
    DYNAMIC_SECTION(entry.name) {
      if (entry.call != nullptr) return sweep(entry);
      INFO("declare it in prototypes.h");
      CHECK(isListed(kUnswept, entry.name));
    }
  }
}

}  // namespace
}  // namespace sweep
