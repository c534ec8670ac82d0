#include "run.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "program.hpp"

namespace hipshot::differential {
namespace {

constexpr unsigned kSecondsToHang = 120;

// Ready for the signal handler, which cannot format.
std::array<char, 64> lastWords;

void nameTheProgram(int signal) {
  std::ignore = write(STDERR_FILENO, lastWords.data(), std::strlen(lastWords.data()));
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void runPrograms(const Run& run) {
  Dialect dialect{.suitsStock = run.suitsStock};
  HIP_CALL(hipGetDeviceCount, &dialect.gpus);
  dialect.gpus = std::min(dialect.gpus, kMaxGpus);
  Cells cells(dialect.gpus);
  for (const int signal : {SIGALRM, SIGABRT, SIGSEGV}) std::signal(signal, nameTheProgram);

  size_t steps = 0;
  for (uint64_t seed = run.first; seed - run.first < run.count; ++seed) {
    *fmt::format_to(lastWords.data(), "program {} crashed or hung\n", seed) = '\0';
    alarm(kSecondsToHang);
    const Program program(cells, dialect, seed);
    if (run.lists) fmt::print(stderr, "program {}:\n{}", seed, program.script().listing());
    if (const auto failure = program.script().run()) {
      fmt::print(stderr, "program {} failed at {}\n", seed, *failure);
      std::_Exit(EXIT_FAILURE);  // Its work may be in flight, or its streams capturing.
    }
    steps += program.script().size();
  }
  fmt::print("{} programs of {} steps in all match the model\n", run.count, steps);
}

}  // namespace hipshot::differential
