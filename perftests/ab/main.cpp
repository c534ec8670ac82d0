// graph-bench: the A/B benchmark. It chooses what to measure, and writes the reports.

#include <CLI/CLI.hpp>
#include <fstream>

#include "report.hpp"

namespace hipshot::perf {
namespace {

struct Settings {
  Method method;
  std::vector<std::string> rows;
  std::vector<std::string> shapes;
  std::string jsonFile;
  std::string chartFile;
};

std::vector<std::string> defaultShapes() {
  std::vector<std::string> specs(kReferenceShapes.begin(), kReferenceShapes.end());
  specs.insert(specs.end(), {"decode", "chain:1", "chain:64", "chain:8192"});
  for (const size_t nodes : {1000, 100'000}) {
    for (const auto family : kScalableShapes) specs.push_back(fmt::format("{}:{}", family, nodes));
  }
  return specs;
}

// Keeps a run without filters to a few minutes.
bool isDefault(Row row, const Shape& shape) {
  const size_t nodes = shape.nodes.size();
  switch (row) {
    case Row::Launch:
    case Row::Instantiate:
    case Row::Build: return true;
    case Row::LaunchOnDevice: return shape.isChain() && nodes > 50 && nodes < 10'000;
    case Row::LaunchIf:
    case Row::LaunchIfOnDevice: return nodes <= 50;
    case Row::LaunchAhead: return shape.name == "straight" || shape.name == "hexagon";
    case Row::LaunchUnderTool:
      if (!exists(idleTool())) return false;
      [[fallthrough]];
    case Row::LaunchTraced:
    case Row::LaunchRoctracer: return shape.name == "straight" || shape.name == "decode";
    case Row::LaunchInTurn: return nodes <= 100;
    case Row::LaunchCaptured:
    case Row::LaunchTwoThreads:
    case Row::SetAll:
    case Row::Recapture:
    case Row::Toggle: return nodes < 1000;
    case Row::Memory: return nodes > 1 && (nodes < 1000 || shape.isChain());
    default: return nodes <= 1000 || shape.isChain();
  }
}

std::vector<const RowInfo*> chooseRows(const Settings& settings, const Shape* shape) {
  std::vector<const RowInfo*> rows;
  for (const RowInfo& row : kRows) {
    if (row.has(RowInfo::kNoShape) != (shape == nullptr)) continue;
    const bool named = std::ranges::count(settings.rows, row.name) > 0;
    if (!settings.rows.empty() && !named) continue;
    if (!shape) {
      if (named || settings.shapes.empty()) rows.push_back(&row);
    } else if (isDefault(row.row, *shape) || (named && !settings.shapes.empty())) {
      rows.push_back(&row);
    }
  }
  return rows;
}

void writeReport(const std::string& path, const std::string& text) {
  if (path.empty() || text.empty()) return;
  if (!(std::ofstream(path) << text << std::flush)) {
    throw std::runtime_error(fmt::format("cannot write '{}'", path));
  }
  fmt::print("Wrote {}\n", path);
}

int compareAll(Settings& settings) {
  for (const std::string& name : settings.rows) rowNamed(name);
  std::vector<Shape> shapes;
  for (const std::string& spec : settings.shapes.empty() ? defaultShapes() : settings.shapes) {
    shapes.push_back(parseShape(spec));
  }
  for (const std::string& path : {settings.jsonFile, settings.chartFile}) {
    if (!path.empty() && !is_directory(std::filesystem::absolute(path).parent_path())) {
      throw std::invalid_argument(fmt::format("there is no folder for '{}'", path));
    }
  }

  settings.method.stockVersion = askStockVersion(settings.method);
  const Comparer comparer(settings.method);
  fmt::print("{}", formatMethod(settings.method));
  std::vector<Comparison> results;
  const auto compare = [&](const Shape& shape, const std::vector<const RowInfo*>& rows) {
    if (rows.empty()) return;
    std::fflush(stdout);
    const std::vector<Comparison> group = comparer.compare(shape, rows);
    fmt::print("{}", formatTable(group));
    results.insert(results.end(), group.begin(), group.end());
  };
  for (const Shape& shape : shapes) compare(shape, chooseRows(settings, &shape));
  // Eager work comes from the shape that has every kind of it.
  compare(referenceShape("mixed"), chooseRows(settings, nullptr));

  fmt::print("{}", formatSummary(results));
  writeReport(settings.jsonFile, formatJson(settings.method, results));
  writeReport(settings.chartFile, formatChart(settings.method, results));
  const bool complete = std::ranges::all_of(results, [](const Comparison& comparison) {
    return comparison.hipshot.failure.empty() && comparison.floor.failure.empty();
  });
  return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run(int argc, char** argv) {
  Settings settings;
  Method& method = settings.method;
  CLI::App app("Times the same HIP calls on stock and on hipshot.", "graph-bench");
  app.add_flag("--emulate", method.emulated, "Use the emulated GPU, skipping shader code");
  app.add_flag("--pm4", method.pm4, "Set HIPSHOT_PUBLISH=pm4; an emulated GPU is then a gfx1100");
  app.add_option("--row", settings.rows, "Only these rows")->delimiter(',');
  app.add_option("--shape", settings.shapes,
                 "These graphs: straight, parallel, hexagon, mixed, decode, or NAME:NODES[:SEED] "
                 "for chain, chains, diamonds, fan, random and decode")
      ->delimiter(',');
  app.option_defaults()->always_capture_default()->take_last();
  app.add_option("--rounds", method.rounds, "Turns that each runtime gets")
      ->check(CLI::Range(1, 1000));
  app.add_option("--budget-ms", method.budgetMilliseconds, "Sampling time of a row in one round")
      ->check(CLI::Range(1, 60'000));
  app.add_option("--limit-s", method.limitSeconds, "Time after which a row is given up")
      ->check(CLI::Range(1, 86'400));
  app.add_option("--json", settings.jsonFile, "Write all results here");
  app.add_option("--svg", settings.chartFile, "Draw the reference graphs' launch times here");
  std::string footer = "Rows:";
  for (const RowInfo& row : kRows) footer += fmt::format("\n  {:21}{}", row.name, row.meaning);
  app.footer(footer);
  app.get_formatter()->enable_footer_formatting(false);
  CLI11_PARSE(app, argc, argv);
  return compareAll(settings);
}

}  // namespace
}  // namespace hipshot::perf

int main(int argc, char** argv) try {
  return hipshot::perf::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "graph-bench: %s\n", error.what());
  return 2;
}
