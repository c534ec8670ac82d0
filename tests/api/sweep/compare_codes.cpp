// Compares the codes that two runtimes give for the same calls, good and bad. Under the first,
// `sweep_codes record` prints the calls and their results. Under the second, `sweep_codes replay`
// reads them, makes them again and prints each result that differs.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "entry_points.hpp"

namespace sweep {
namespace {

// The mistakes that a runtime is expected to check. After a stale handle or an absurd size, stock
// does whatever its memory happens to make it do.
bool isCheckable(const Mistake& mistake) {
  return mistake.what == "null" || mistake.what == "0" || mistake.what == "no enumerator" ||
         mistake.what == "empty" || mistake.what == "none" ||
         (mistake.what == "-1" && !mistake.isAlwaysWrong);
}

struct Call {
  size_t entryPoint = 0;
  Plan plan;
  int result = 0;
  std::string label;
};

void print(const Call& call) {
  std::cout << call.entryPoint << ' ' << call.result << ' ' << call.plan.mistake.value_or(SIZE_MAX)
            << ' ' << call.plan.choices.size();
  for (const size_t choice : call.plan.choices) std::cout << ' ' << choice;
  std::cout << ' ' << call.label << '\n';
}

std::vector<Call> readCalls() {
  std::vector<Call> calls;
  Call call;
  for (size_t mistake = 0, count = 0;
       std::cin >> call.entryPoint >> call.result >> mistake >> count;) {
    call.plan = {std::vector<size_t>(count),
                 mistake != SIZE_MAX ? std::optional(mistake) : std::nullopt};
    for (size_t& choice : call.plan.choices) std::cin >> choice;
    std::getline(std::cin >> std::ws, call.label);
    calls.push_back(call);
  }
  return calls;
}

// The first call that succeeds, and each of its mistakes; or else the likeliest call alone.
void record(size_t index) {
  const EntryPoint& entry = entryPoints()[index];
  const std::string good = entry.name + std::string(" with good arguments");
  const Outcome first = entry.attempt({});
  if (!first.result) return;
  Guesses guesses;
  for (int round = 0; round < Guesses::kMost; ++round) {
    Plan plan = {.choices = guesses.next()};
    const Outcome outcome = entry.attempt(plan);
    if (!outcome.succeeded()) continue;
    print({index, plan, hipSuccess, good});
    for (size_t i = 0; i < outcome.mistakes.size(); ++i) {
      if (!isCheckable(outcome.mistakes[i])) continue;
      plan.mistake = i;
      print({index, plan, entry.attempt(plan).result.value_or(hipSuccess),
             outcome.mistakes[i].labelIn(entry.name)});
    }
    return;
  }
  print({index, {}, *first.result, good});
}

constexpr int kNoAnswer = -1;

// Makes the calls from `next` on, until one crashes or hangs, or leaves the runtime in doubt.
void replayFrom(size_t& next, std::span<const Call> calls, std::span<int> results) noexcept {
  constexpr unsigned kSecondsForEach = 10;
  const rlimit none = {};
  setrlimit(RLIMIT_CORE, &none);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  while (next < calls.size()) {
    const size_t index = next++;
    const EntryPoint& entry = entryPoints()[calls[index].entryPoint];
    // Stock has ROCr keep trying to reach the process that the sweep's zeros would name.
    const bool hangs = std::string_view(entry.name) == "hipMemPoolImportPointer";
    if (entry.address == nullptr || hangs) continue;
    alarm(kSecondsForEach);
    results[index] = entry.attempt(calls[index].plan).result.value_or(hipSuccess);
    if (std::string_view(entry.name).ends_with("Reset")) return;
  }
}

template <class T>
std::span<T> sharedWithChildren(size_t count) {
  return {static_cast<T*>(mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
          count};
}

// This process never starts HIP, so that each of its children can.
bool replay() {
  const std::vector<Call> calls = readCalls();
  if (calls.empty()) return false;
  const std::span<int> results = sharedWithChildren<int>(calls.size());
  std::ranges::fill(results, kNoAnswer);
  entryPoints();
  for (size_t& next = sharedWithChildren<size_t>(1)[0]; next < calls.size();) {
    if (fork() == 0) {
      replayFrom(next, calls, results);
      _exit(0);
    }
    if (wait(nullptr) < 0) return false;
  }
  const auto nameOf = [](int code) { return hipGetErrorName(static_cast<hipError_t>(code)); };
  bool agreedOnGoodCall = false;  // Otherwise the mistakes are hidden behind what made it differ.
  for (size_t i = 0; i < calls.size(); ++i) {
    const bool agrees = results[i] == calls[i].result;
    if (!calls[i].plan.mistake) {
      agreedOnGoodCall = agrees;
    } else if (!agreedOnGoodCall) {
      continue;
    }
    if (agrees || results[i] == kNoAnswer) continue;
    std::cout << calls[i].label << ": " << nameOf(calls[i].result) << ", stock "
              << nameOf(results[i]) << '\n';
  }
  const size_t unanswered = std::ranges::count(results, kNoAnswer);
  std::cerr << unanswered << " of " << calls.size() << " calls crashed, or are missing\n";
  return unanswered < calls.size() / 5;
}

}  // namespace
}  // namespace sweep

int main(int count, char** arguments) try {
  if (count == 2 && std::string_view(arguments[1]) == "replay") return sweep::replay() ? 0 : 1;
  if (count != 2 || std::string_view(arguments[1]) != "record") return 2;
  for (size_t index = 0; index < sweep::entryPoints().size(); ++index) {
    if (sweep::entryPoints()[index].call != nullptr) sweep::record(index);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
