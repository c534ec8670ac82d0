// The hipshot command: reads the command line and hands over to a verb.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstring>

#include "conform/conform.hpp"
#include "runtime.hpp"

namespace hipshot::tools {
namespace {

// As shells, env and timeout use them.
constexpr int kBadUsage = 2;
constexpr int kOwnFailure = 125;
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

// A flag rather than an option, so that it takes a value only after "=" and never the next word.
CLI::Option* addEmulateFlag(CLI::App& verb) {
  return verb.add_flag("--emulate{gfx90a-ext}")
      ->option_text(" ")
      ->description(
          "Use an emulated GPU. --emulate=OPTIONS takes, comma-separated: gpus=N, skip-shaders, "
          "run=PREFIX, seed=N, small-bar, stats, and gfx90a-ext (the default) or gfx90a");
}

Emulation emulationOf(const CLI::Option& flag) {
  if (flag.count() == 0) return std::nullopt;
  return fmt::format("{}", fmt::join(flag.results(), ","));
}

// Removes and returns the words from `run`'s program on. They bypass the parser, which would read
// meanings into brackets and dashes.
std::vector<std::string> takeProgram(std::vector<std::string>& words) {
  if (words.empty() || words.front() != "run") return {};
  const auto end = std::find_if(words.begin() + 1, words.end(), [](const std::string& word) {
    return word == "--" || !word.starts_with('-');
  });
  std::vector<std::string> program(end + (end != words.end() && *end == "--" ? 1 : 0), words.end());
  words.erase(end, words.end());
  return program;
}

int run(Runtime runtime, const Emulation& emulation, const std::vector<std::string>& program) {
  if (program.empty())
    throw std::invalid_argument("run needs a program: hipshot run -- PROGRAM...");
  const int error = replaceProcess(program, prepareRuntime(runtime, emulation));
  fmt::print(stderr, "hipshot: cannot run '{}': {}\n", program.front(), std::strerror(error));
  return error == ENOENT ? kNotFound : kCannotExecute;
}

void addConformOptions(CLI::App& verb, conform::Settings& settings) {
  const auto addPatterns = [&](const char* name, std::vector<std::string>& into, const char* help) {
    verb.add_option_function<std::string>(
            name, [&into](const std::string& pattern) { into.push_back(pattern); }, help)
        ->trigger_on_parse()
        ->type_name("PATTERN");
  };
  verb.add_option("BINARY", settings.binaries, "Catch2 (version 2 or 3) test programs")
      ->required()
      ->type_name("");
  verb.add_option_function<std::string>(
          "--only",
          [&](const std::string& name) {
            settings.runtimes = {name == "stock" ? Runtime::Stock : Runtime::Hipshot};
          },
          "Use one runtime instead of both")
      ->check(CLI::IsMember({"hipshot", "stock"}));
  verb.add_option("--timeout", settings.timeoutSeconds, "Time limit of one case")
      ->option_text("SECONDS [60]")
      ->check(CLI::Range(0.001, 1e6));
  verb.add_option("-j,--jobs", settings.jobs, "Cases to run at once")
      ->option_text("N [1]")
      ->check(CLI::Range(1U, kMaxChildren));
  addPatterns("--filter", settings.selection.patterns,
              "Run the cases with such names (* and ? are wildcards); may repeat");
  addPatterns("--exclude", settings.selection.excludedPatterns, "Leave such cases out; may repeat");
  verb.add_option("--cases", settings.selection.namesFile, "Run the cases named here, one a line")
      ->type_name("FILE");
  verb.add_option("--exclude-cases", settings.selection.excludedNamesFile,
                  "Leave out the cases named here")
      ->type_name("FILE");
  verb.add_option("--junit", settings.junitFile, "Also write the results as JUnit XML")
      ->type_name("FILE");
  verb.add_option("--logs", settings.logFolder, "Where the output of each failure is kept")
      ->option_text("FOLDER [conform-logs]");
}

int dispatch(std::vector<std::string> words) {
  CLI::App app("Runs HIP programs on hipshot, a drop-in HIP runtime built around graphs.",
               "hipshot");
  app.set_version_flag("--version", "hipshot " HIPSHOT_VERSION);
  app.require_subcommand(0, 1);

  CLI::App* runVerb = app.add_subcommand("run", "Run a program on hipshot, or on stock");
  runVerb->usage("hipshot run [--stock] [--emulate[=OPTIONS]] -- PROGRAM...");
  bool stock = false;
  runVerb->add_flag("--stock", stock, "Use AMD's libamdhip64 instead");
  const CLI::Option* runEmulation = addEmulateFlag(*runVerb);

  CLI::App* conformVerb =
      app.add_subcommand("conform", "Run each case of a test suite on hipshot and on stock");
  const CLI::Option* conformEmulation = addEmulateFlag(*conformVerb);
  conform::Settings settings;
  addConformOptions(*conformVerb, settings);

  const std::vector<std::string> program = takeProgram(words);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(fmt::format("{} (see --help)", error.what()));
  }

  if (*runVerb) {
    return run(stock ? Runtime::Stock : Runtime::Hipshot, emulationOf(*runEmulation), program);
  }
  if (*conformVerb) {
    settings.emulation = emulationOf(*conformEmulation);
    return conform::run(settings) ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  fmt::print(stderr, "{}", app.help());
  return kBadUsage;
}

}  // namespace
}  // namespace hipshot::tools

int main(int argc, char** argv) try {
  return hipshot::tools::dispatch({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "hipshot: %s\n", error.what());
  return dynamic_cast<const std::invalid_argument*>(&error) ? hipshot::tools::kBadUsage
                                                            : hipshot::tools::kOwnFailure;
}
