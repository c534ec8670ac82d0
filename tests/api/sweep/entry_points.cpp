#include "entry_points.hpp"

#include <dlfcn.h>

#include <regex>
#include <stdexcept>
#include <utility>

#include "arguments.hpp"

namespace sweep {
namespace {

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

Names namesIn(const std::string& parameters) {
  static const std::regex kLastWord(R"((\w+)(\[\w*\])?[,)])");
  return {std::sregex_token_iterator(parameters.begin(), parameters.end(), kLastWord, 1), {}};
}

struct Prototype {
  const char* name;
  const char* parameters = "";
  decltype(EntryPoint::call) call = nullptr;
};

const Prototype kPrototypes[] = {
#define DECLARED(name, Result, parameters) {#name, #parameters, Caller<Result parameters>::call},
#define UNDECLARED(name) {#name},
#include "entry_points.def"
};

}  // namespace

std::span<const EntryPoint> entryPoints() {
  static const auto all = [] {
    std::vector<EntryPoint> list;
    for (const auto& [name, parameters, call] : kPrototypes) {
      list.push_back({name, dlsym(RTLD_DEFAULT, name), namesIn(parameters), call});
    }
    return list;
  }();
  return all;
}

Outcome EntryPoint::attempt(const Plan& plan) const {
  Outcome outcome;
  {
    Trial trial(name, plan);
    prepare(trial);
    outcome = {call(trial, address, parameters), trial.alternatives(), trial.mistakes()};
  }
  restoreDefaults();
  if (hipDeviceSynchronize() != hipSuccess) throw std::runtime_error("a GPU has faulted");
  return outcome;
}

// At each place, the first alternative is the likeliest to be right.
std::vector<size_t> Guesses::next() {
  std::vector<size_t> choices(32);
  if (std::exchange(isFirst_, false)) return choices;
  for (size_t& choice : choices) choice = random_() % 3 == 0 ? 0 : random_();
  return choices;
}

}  // namespace sweep
