// Runs seeded random HIP programs, and compares their data and error codes with a model's.

#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "program.hpp"

namespace {

using namespace hipshot::differential;

constexpr unsigned kSecondsToHang = 120;

// Ready for the signal handler, which cannot format.
std::array<char, 64> lastWords;

void nameTheProgram(int signal) {
  std::ignore = write(STDERR_FILENO, lastWords.data(), std::strlen(lastWords.data()));
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

int runPrograms(Dialect dialect, uint64_t first, uint64_t count, bool lists) {
  HIP_CALL(hipGetDeviceCount, &dialect.gpus);
  dialect.gpus = std::min(dialect.gpus, 2);
  Cells cells(dialect.gpus);
  for (const int signal : {SIGALRM, SIGABRT, SIGSEGV}) std::signal(signal, nameTheProgram);

  size_t steps = 0;
  for (uint64_t seed = first; seed - first < count; ++seed) {
    *fmt::format_to(lastWords.data(), "program {} crashed or hung\n", seed) = '\0';
    alarm(kSecondsToHang);
    const Program program(cells, dialect, seed);
    if (lists) fmt::print(stderr, "program {}:\n{}", seed, program.script().listing());
    if (const auto failure = program.script().run()) {
      fmt::print(stderr, "program {} failed at {}\n", seed, *failure);
      std::_Exit(EXIT_FAILURE);  // Its work may be in flight, or its streams capturing.
    }
    steps += program.script().size();
  }
  fmt::print("{} programs of {} steps in all match the model\n", count, steps);
  return EXIT_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Runs random HIP programs, and compares their data and error codes with a model's");
  Dialect dialect;
  uint64_t first = 0;
  uint64_t count = 1;
  bool lists = false;
  app.add_option("--first", first, "The first program's seed")->capture_default_str();
  app.add_option("--count", count, "How many programs to run")->capture_default_str();
  app.add_flag("--suit-stock", dialect.suitsStock, "Leave out what stock gets wrong");
  app.add_flag("--list", lists, "Print each program before it runs");
  CLI11_PARSE(app, argc, argv);
  return runPrograms(dialect, first, count, lists);
} catch (const std::exception& error) {
  std::fprintf(stderr, "random-programs: %s\n", error.what());
  return EXIT_FAILURE;
}
