// Calls every export with one bad argument at a time. It first searches for arguments that succeed,
// so that no earlier check hides the bad one. No call may crash or fault a GPU, and one that gets a
// dead or foreign handle, or a size that no machine has, must fail. `-c NAME` sweeps one.

#include <dlfcn.h>

#include <catch2/catch_test_macros.hpp>
#include <random>
#include <regex>
#include <set>

#include "arguments.hpp"
#include "exceptions.hpp"

namespace sweep {
namespace {

using Names = std::vector<std::string>;

struct EntryPoint {
  const char* name;
  const char* parameters;  // null if no header declares it
  std::optional<hipError_t> (*call)(Trial&, void* address, const Names&);
};

template <class Function>
struct Caller;

template <class Result, class... Parameters>
struct Caller<Result(Parameters...)> {
  static std::optional<hipError_t> call(Trial& trial, void* address, const Names& names) {
    [[maybe_unused]] auto name = names.begin();
    const std::tuple<Parameters...> arguments{make<Parameters>(trial, *name++)...};
    const auto function = reinterpret_cast<Result (*)(Parameters...)>(address);
    if constexpr (std::is_same_v<Result, hipError_t>) {
      return std::apply(function, arguments);
    } else {
      std::apply(function, arguments);
      return std::nullopt;
    }
  }
};

const EntryPoint kEntryPoints[] = {
#define DECLARED(name, Result, parameters) {#name, #parameters, Caller<Result parameters>::call},
#define UNDECLARED(name) {#name},
#include "entry_points.def"
};

Names namesIn(const std::string& parameters) {
  static const std::regex kLastWord(R"((\w+)(\[\w*\])?[,)])");
  return {std::sregex_token_iterator(parameters.begin(), parameters.end(), kLastWord, 1), {}};
}

class Sweep {
 public:
  explicit Sweep(const EntryPoint& entry)
      : entry_(entry),
        address_(dlsym(RTLD_DEFAULT, entry.name)),
        names_(namesIn(entry.parameters)) {}

  void run() {
    REQUIRE(address_ != nullptr);
    const Outcome first = attempt({});
    bool isUnsupported = false;

    // Every alternative at every place gets its turn in a call that succeeds, if one is found.
    std::set<std::pair<size_t, size_t>> covered;
    std::set<std::vector<size_t>> tried;
    bool hasSucceeded = false;
    for (int round = 0; round < (hasSucceeded ? kRounds : kMostRounds); ++round) {
      const Plan plan = {.choices = round == 0 ? std::vector<size_t>() : randomChoices()};
      const Outcome outcome = attempt(plan);
      if (outcome.alternatives.empty()) round = kMostRounds;
      isUnsupported |= outcome.result == hipErrorNotSupported;
      if (outcome.result.value_or(hipSuccess) != hipSuccess) continue;
      bool isNew = !std::exchange(hasSucceeded, true);
      for (size_t place = 0; place < outcome.alternatives.size(); ++place) {
        const size_t choice = round == 0 ? 0 : plan.choices[place] % outcome.alternatives[place];
        isNew |= covered.emplace(place, choice).second;
      }
      if (isNew) tryMistakes(plan, outcome);
    }
    if (hasSucceeded) return;
    {
      INFO(entry_.name
           << ": no arguments succeed; teach arguments.cpp or prepare() what the call needs");
      CHECK((isUnsupported || isListed(kNeverSucceed, entry_.name)));
    }
    tryMistakes({}, first);
  }

 private:
  static constexpr int kRounds = 24;
  static constexpr int kMostRounds = 400;

  struct Outcome {
    std::optional<hipError_t> result;
    std::vector<size_t> alternatives;
    std::vector<Mistake> mistakes;
  };

  // The first alternative is the likeliest to be right.
  std::vector<size_t> randomChoices() {
    std::vector<size_t> choices(32);
    for (size_t& choice : choices) choice = random_() % 3 == 0 ? 0 : random_();
    return choices;
  }

  Outcome attempt(const Plan& plan) const {
    Outcome outcome;
    {
      Trial trial(entry_.name, plan);
      prepare(trial);
      outcome = {entry_.call(trial, address_, names_), trial.alternatives(), trial.mistakes()};
    }
    restoreDefaults();
    if (hipDeviceSynchronize() != hipSuccess) FAIL("a GPU has faulted");
    return outcome;
  }

  void tryMistakes(Plan plan, const Outcome& good) {
    for (size_t i = 0; i < good.mistakes.size(); ++i) {
      const Mistake& mistake = good.mistakes[i];
      const std::string argument = std::string(entry_.name) + " " + mistake.argument;
      INFO(argument << ": " << mistake.what);
      plan.mistake = i;
      const bool isRefused = attempt(plan).result != hipSuccess;
      if (mistake.isAlwaysWrong)
        CHECK((isRefused || isListed(kTakeAnything, argument + ": " + mistake.what)));
    }
  }

  const EntryPoint& entry_;
  void* address_;
  Names names_;
  std::minstd_rand random_;
};

TEST_CASE("every entry point survives bad arguments") {
  for (const EntryPoint& entry : kEntryPoints) {
    DYNAMIC_SECTION(entry.name) {
      if (entry.parameters != nullptr) return Sweep(entry).run();
      INFO("declare it in prototypes.h");
      CHECK(isListed(kUnswept, entry.name));
    }
  }
}

}  // namespace
}  // namespace sweep
