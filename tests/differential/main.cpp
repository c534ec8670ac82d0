// Runs seeded random HIP programs, and compares their data and error codes with a model's.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>

#include "run.hpp"

int main(int argc, char** argv) try {
  CLI::App app("Runs random HIP programs, and compares their data and error codes with a model's");
  hipshot::differential::Run run;
  app.add_option("--first", run.first, "The first program's seed")->capture_default_str();
  app.add_option("--count", run.count, "How many programs to run")->capture_default_str();
  app.add_flag("--suit-stock", run.suitsStock, "Leave out what stock gets wrong");
  app.add_flag("--list", run.lists, "Print each program before it runs");
  CLI11_PARSE(app, argc, argv);
  hipshot::differential::runPrograms(run);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "random-programs: %s\n", error.what());
  return EXIT_FAILURE;
}
