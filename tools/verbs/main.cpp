// The hipshot command: reads the command line and hands over to a verb.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <cmath>

#include "ab/ab.hpp"
#include "conform/conform.hpp"
#include "doctor/doctor.hpp"
#include "exit_status.hpp"
#include "explain/explain.hpp"
#include "launcher/preparation.hpp"
#include "trace/trace.hpp"
#include "tune/tune.hpp"

namespace hipshot::tools {
namespace {

using Words = std::vector<std::string>;

// A range alone lets "nan" through.
CLI::Validator secondsFrom(double least) {
  const auto isNumber = [](const std::string& text) {
    return std::isnan(std::strtod(text.c_str(), nullptr)) ? "it is not a number" : "";
  };
  return CLI::Range(least, 1e6) & CLI::Validator(isNumber, "");
}

// --emulate is a flag rather than an option, so that it takes a value only after "=" and never the
// next word.
CLI::App& addVerb(CLI::App& app, const char* name, const char* purpose) {
  CLI::App& verb = *app.add_subcommand(name, purpose);
  verb.add_flag("--emulate")
      ->option_text(" ")
      ->description(
          "Use an emulated GPU. --emulate=OPTIONS takes, comma-separated: gpus=N, skip-shaders, "
          "run=PREFIX, seed=N, slow=MICROSECONDS, apu, small-bar, index-last, stats, strict, xgmi, "
          "slow-way=WAY, wrong-way=WAY, hung-way=WAY, and gfx90a-ext (the default), gfx90a, gfx942 "
          "or gfx1100 to gfx1103");
  return verb;
}

CLI::App& addProgramVerb(CLI::App& app, const char* name, const char* purpose) {
  CLI::App& verb = addVerb(app, name, purpose);
  verb.usage(fmt::format("hipshot {} [OPTIONS] -- PROGRAM...", name));
  return verb;
}

Emulation emulationOf(const CLI::App& verb) {
  const CLI::Option& flag = *verb.get_option("--emulate");
  if (flag.count() == 0) return std::nullopt;
  Words options = flag.results();
  std::ranges::replace(options, "true", "gfx90a-ext");  // what the parser makes of the bare flag
  return fmt::format("{}", fmt::join(options, ","));
}

// Removes and returns the words from the verb's program on. They bypass the parser, which would
// read meanings into brackets and dashes.
Words takeProgram(const CLI::App& verb, Words& words) {
  auto end = words.begin() + 1;
  for (; end != words.end() && *end != "--" && end->starts_with('-'); ++end) {
    const CLI::Option* option = verb.get_option_no_throw(*end);
    const bool takesValue = option != nullptr && option->get_items_expected_min() > 0;
    if (takesValue && end + 1 != words.end() && end[1] != "--") ++end;
  }
  Words program(end + (end != words.end() && *end == "--" ? 1 : 0), words.end());
  words.erase(end, words.end());
  return program;
}

void addAbOptions(CLI::App& verb, ab::Settings& settings) {
  verb.add_option("-n,--runs", settings.runs, "Runs on each runtime")
      ->option_text("N [5]")
      ->check(CLI::Range(1U, 10'000U));
  const auto isText = [](const std::string& text) { return text.empty() ? "it is empty" : ""; };
  CLI::Option* figure =
      verb.add_option("--figure", settings.figure,
                      "Compare the number that the program prints beside this text, such as "
                      "tokens/s, or below it in a table")
          ->option_text("PATTERN")
          ->check(isText);
  verb.add_flag("--regex", settings.takesExpressions,
                "Patterns are regular expressions, whose first group can hold the figure");
  verb.add_flag("--lower-is-better", settings.isLowerBetter, "The figure is a cost, not a rate")
      ->needs(figure);
  verb.add_option("--warm-up-runs", settings.warmUpRuns, "Runs on each runtime to leave out first")
      ->option_text("N")
      ->check(CLI::Range(0U, 10'000U));
  verb.add_option("--warm-up-until", settings.warmUp.until,
                  "Leave out the start of each run, until it prints this")
      ->option_text("PATTERN")
      ->check(isText);
  verb.add_option("--warm-up-figures", settings.warmUp.figures,
                  "Leave out the start of each run, until it has printed so many figures")
      ->option_text("N")
      ->needs(figure);
  verb.add_option("--warm-up", settings.warmUp.seconds,
                  "Leave out the start of each run, or that much more of it")
      ->option_text("SECONDS")
      ->check(secondsFrom(0.0));
  CLI::Option* window =
      verb.add_option("--window", settings.windowSeconds,
                      "Stop the program so long after its warm-up, as for a server")
          ->option_text("SECONDS")
          ->check(secondsFrom(0.001));
  verb.add_flag("--same-output", settings.comparesOutput,
                "Also require the same standard output from every run")
      ->excludes(window);
  verb.add_option("--timeout", settings.timeoutSeconds, "Time limit of one run")
      ->option_text("SECONDS")
      ->check(secondsFrom(0.001));
  verb.add_flag("--json", settings.printsJson, "Print JSON in place of the table");
}

void addConsentFlag(CLI::App& verb, bool& hasConsent) {
  verb.add_flag("-y,--yes", hasConsent, "Run the trials that could reset the GPU without asking");
}

void addTuneOptions(CLI::App& verb, tune::Settings& settings) {
  verb.add_option("--seconds", settings.seconds, "Length of the trials for right results")
      ->option_text("SECONDS [30]")
      ->check(secondsFrom(0.0));
  addConsentFlag(verb, settings.hasConsent);
  verb.add_flag("--forget", settings.forgets, "Remove every stored choice, and try nothing");
}

void addTraceOptions(CLI::App& verb, tracing::Settings& settings) {
  verb.add_option("-o,--output", settings.output, "Where the Chrome trace goes")
      ->option_text("FILE [hipshot-trace.json]");
  verb.add_option("--after", settings.afterSeconds, "Begin this long after the program's start")
      ->option_text("SECONDS")
      ->check(secondsFrom(0.0));
  verb.add_option("--for", settings.forSeconds,
                  "Trace for this long, write the file, and let the program go on")
      ->option_text("SECONDS")
      ->check(secondsFrom(0.001));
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
      ->check(secondsFrom(0.001));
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

int dispatch(Words words) {
  CLI::App app("Runs HIP programs on hipshot, a drop-in HIP runtime built around graphs.",
               "hipshot");
  app.set_version_flag("--version", "hipshot " HIPSHOT_VERSION);
  app.require_subcommand(0, 1);

  CLI::App& runVerb = addProgramVerb(app, "run", "Run a program on hipshot, or on stock");
  bool stock = false;
  runVerb.add_flag("--stock", stock, "Use AMD's libamdhip64 instead");

  CLI::App& abVerb = addProgramVerb(app, "ab", "Compare a program's speed on stock and on hipshot");
  ab::Settings comparison;
  addAbOptions(abVerb, comparison);

  CLI::App& traceVerb =
      addProgramVerb(app, "trace", "Draw a program's timeline, and sum up its graphs' times");
  tracing::Settings recording;
  addTraceOptions(traceVerb, recording);

  CLI::App& explainVerb =
      addProgramVerb(app, "explain", "Show what each graph of a program asks of the GPU");
  explain::Settings explanation;
  explainVerb.add_flag("--packets", explanation.listsPackets, "Also list every packet");
  explainVerb
      .add_option("--picture", explanation.picture,
                  "Draw each graph with its schedule: .svg, .png or .pdf by Graphviz, or .dot")
      ->type_name("FILE");

  CLI::App& doctorVerb =
      addVerb(app, "doctor", "Describe this machine, and test hipshot on its GPUs");
  doctor::Settings examination;
  doctorVerb
      .add_option("--seconds", examination.seconds, "Length of the self-test; 0 leaves it out")
      ->option_text("SECONDS [60]")
      ->check(secondsFrom(0.0));
  addConsentFlag(doctorVerb, examination.hasConsent);

  CLI::App& tuneVerb =
      addVerb(app, "tune", "Find the fastest way to publish graphs on this GPU, and keep it");
  tune::Settings tuning;
  addTuneOptions(tuneVerb, tuning);

  CLI::App& conformVerb =
      addVerb(app, "conform", "Run each case of a test suite on hipshot and on stock");
  conform::Settings suites;
  addConformOptions(conformVerb, suites);

  Words program;
  const CLI::App* programVerb = nullptr;
  for (const CLI::App* verb : {&runVerb, &abVerb, &traceVerb, &explainVerb}) {
    if (!words.empty() && words.front() == verb->get_name()) programVerb = verb;
  }
  if (programVerb != nullptr) program = takeProgram(*programVerb, words);
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::string_view reason = error.what();
    if (constexpr std::string_view kOwnName = "hipshot: "; reason.starts_with(kOwnName))
      reason.remove_prefix(kOwnName.size());
    throw std::invalid_argument(fmt::format("{} (see --help)", reason));
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kBadUsage;
  }

  const CLI::App& verb = *app.get_subcommands().front();
  const Emulation emulation = emulationOf(verb);
  if (doctorVerb) {
    examination.emulation = emulation;
    return doctor::run(examination) ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (tuneVerb) {
    tuning.emulation = emulation;
    return tune::run(tuning) ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (conformVerb) {
    suites.emulation = emulation;
    return conform::run(suites) ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (program.empty()) {
    throw std::invalid_argument(
        fmt::format("{0} needs a program: hipshot {0} -- PROGRAM...", verb.get_name()));
  }
  if (abVerb) {
    comparison.emulation = emulation;
    comparison.program = program;
    return static_cast<int>(ab::run(comparison));
  }
  if (traceVerb) {
    recording.emulation = emulation;
    recording.program = program;
    return tracing::run(recording);
  }
  if (explainVerb) {
    explanation.emulation = emulation;
    explanation.program = program;
    return explain::run(explanation);
  }
  replaceProcess(program, prepareRuntime(stock ? Runtime::Stock : Runtime::Hipshot, emulation));
}

int statusOf(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const CannotRun*>(&error)) {
    return refusal->code().value() == ENOENT ? kNotFound : kCannotExecute;
  }
  return dynamic_cast<const std::invalid_argument*>(&error) ? kBadUsage : kOwnFailure;
}

}  // namespace
}  // namespace hipshot::tools

int main(int argc, char** argv) try {
  const int status = hipshot::tools::dispatch({argv + 1, argv + argc});
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::runtime_error("cannot write to standard output");
  }
  return status;
} catch (const std::exception& error) {
  std::fflush(stdout);
  std::fprintf(stderr, "hipshot: %s\n", error.what());
  return hipshot::tools::statusOf(error);
}
