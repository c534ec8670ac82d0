#include <CLI/CLI.hpp>

#include "loads.hpp"

int main(int argc, char** argv) try {
  using namespace hipshot::load;
  const std::map<std::string, void (*)(size_t)> loads = {
      {"launches", launchOften},  {"updates", updateOften}, {"execs", keepManyExecs},
      {"chain", buildLongChain},  {"fan", buildWideFan},    {"nest", nestDeeply},
      {"streams", crowdTheQueues}};

  CLI::App app("Puts a HIP runtime under load, and checks what it computes");
  std::vector<std::string> chosen;
  size_t shrink = 1;
  app.add_option("loads", chosen, "Which to run; all by default")->check(CLI::IsMember(loads));
  app.add_option("--shrink", shrink, "Divide the sizes by this")->check(CLI::Range(1, 1000));
  CLI11_PARSE(app, argc, argv);
  for (const auto& [name, run] : loads) {
    if (chosen.empty() || std::ranges::count(chosen, name) != 0) run(shrink);
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "graph-load: %s\n", error.what());
  return EXIT_FAILURE;
}
