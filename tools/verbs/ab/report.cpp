#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hipshot::tools::ab {
namespace {

using Json = nlohmann::ordered_json;

// One value from each run that has one, in the order of the runs.
struct Sample {
  std::vector<double> values;

  double median() const {
    if (values.empty()) return 0;
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
  }
  double least() const { return std::ranges::min(values); }
  double most() const { return std::ranges::max(values); }
};

struct Side {
  Sample seconds;  // for a function, of its mean call
  Sample calls;
};

struct Row {
  std::string name;
  std::array<Side, kRuntimes.size()> sides;

  const Sample& stock() const { return sides[0].seconds; }
  const Sample& hipshot() const { return sides[1].seconds; }
  bool hasRatio() const { return stock().median() > 0 && hipshot().median() > 0; }
  double ratio() const { return stock().median() / hipshot().median(); }
  double weight() const {
    return std::max(stock().median() * sides[0].calls.median(),
                    hipshot().median() * sides[1].calls.median());
  }
};

struct Rows {
  Row wall{"wall time"};
  Row inHip{"time in HIP calls"};
  std::vector<Row> functions;  // the costliest first
};

Rows rowsOf(const Comparison& comparison) {
  Rows rows;
  std::map<std::string, Row> functions;
  for (size_t side = 0; side < kRuntimes.size(); ++side) {
    for (const Run& run : comparison.runs[side]) {
      Calls all{};
      for (const auto& [name, calls] : run.calls) {
        const auto count = static_cast<double>(calls.count);
        Side& function = functions.try_emplace(name, Row{name}).first->second.sides[side];
        function.seconds.values.push_back(calls.time.count() / count);
        function.calls.values.push_back(count);
        all = {all.count + calls.count, all.time + calls.time};
      }
      rows.wall.sides[side].seconds.values.push_back(run.wallTime.count());
      rows.inHip.sides[side].seconds.values.push_back(all.time.count());
      rows.inHip.sides[side].calls.values.push_back(static_cast<double>(all.count));
    }
  }
  for (auto& [name, row] : functions) rows.functions.push_back(std::move(row));
  std::ranges::stable_sort(rows.functions, std::greater(), &Row::weight);
  return rows;
}

struct Unit {
  const char* name;
  double perSecond;
};

Unit unitFor(double seconds) {
  if (seconds >= 1) return {"s", 1};
  if (seconds >= 1e-3) return {"ms", 1e3};
  return seconds >= 1e-6 ? Unit{"µs", 1e6} : Unit{"ns", 1e9};
}

std::string threeDigits(double value) {
  return fmt::format("{:.{}f}", value, value < 9.995 ? 2 : (value < 99.95 ? 1 : 0));
}

std::string timeCell(const Sample& sample) {
  if (sample.values.empty()) return fmt::format("{:>7}", "-");
  const Unit unit = unitFor(sample.median());
  const auto scaled = [&](double seconds) { return threeDigits(seconds * unit.perSecond); };
  std::string cell = fmt::format("{:>4} {:2}", scaled(sample.median()), unit.name);
  if (sample.values.size() == 1) return cell;
  return fmt::format("{} ({}-{})", cell, scaled(sample.least()), scaled(sample.most()));
}

std::string ratioCell(const Row& row) {
  if (!row.hasRatio()) return "";
  const bool overlap =
      row.stock().least() <= row.hipshot().most() && row.hipshot().least() <= row.stock().most();
  return fmt::format("{}{}x", overlap ? "~" : "", threeDigits(row.ratio()));
}

std::string callsCell(const Row& row) {
  const double onStock = row.sides[0].calls.median();
  const double onHipshot = row.sides[1].calls.median();
  if (onStock != onHipshot) return fmt::format("{:.0f}/{:.0f}", onStock, onHipshot);
  return onStock > 0 ? fmt::format("{:.0f}", onStock) : "";
}

Json toJson(const Row& row) {
  Json json{{"name", row.name}};
  for (size_t side = 0; side < kRuntimes.size(); ++side) {
    const auto& [seconds, calls] = row.sides[side];
    Json& entry = json[nameOf(kRuntimes[side])];
    if (seconds.values.empty()) continue;
    entry = {{"median_s", seconds.median()},
             {"min_s", seconds.least()},
             {"max_s", seconds.most()},
             {"runs_s", seconds.values}};
    if (!calls.values.empty()) entry["calls"] = std::llround(calls.median());
  }
  json["speedup"] = row.hasRatio() ? Json(row.ratio()) : Json();
  return json;
}

}  // namespace

std::string formatTime(Seconds time) {
  const Unit unit = unitFor(time.count());
  return fmt::format("{} {}", threeDigits(time.count() * unit.perSecond), unit.name);
}

std::string formatTable(const Settings& settings, const Comparison& comparison) {
  if (comparison.verdict != Verdict::Agree) return comparison.finding + '\n';
  constexpr size_t kMostFunctions = 20;
  const Rows rows = rowsOf(comparison);
  const auto shown =
      std::span(rows.functions).first(std::min(rows.functions.size(), kMostFunctions));
  size_t width = rows.inHip.name.size();
  for (const Row& row : shown) width = std::max(width, row.name.size() + 2);

  std::string text;
  const auto addLine = [&](std::string_view name, std::string_view calls, std::string_view stock,
                           std::string_view hipshot, std::string_view ratio) {
    text +=
        fmt::format("{:{}} {:>9}   {:21} {:21} {:>7}", name, width, calls, stock, hipshot, ratio);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  };
  const auto addRow = [&](const Row& row, const char* indent) {
    addLine(indent + row.name, callsCell(row), timeCell(row.stock()), timeCell(row.hipshot()),
            ratioCell(row));
  };
  addLine("", "calls", "  stock", "hipshot", "speedup");
  addRow(rows.wall, "");
  if (shown.empty()) {
    text += "\nNo HIP call was seen. Calls through dlsym or hipGetProcAddress are not timed.\n";
  } else {
    addRow(rows.inHip, "");
    text += "mean time per call\n";
  }
  for (const Row& row : shown) addRow(row, "  ");
  if (const size_t more = rows.functions.size() - shown.size(); more > 0) {
    text += fmt::format("  and {} more, which --json has\n", more);
  }
  text += '\n' + comparison.finding + '\n';
  if (settings.runs > 1) {
    text += fmt::format(
        "Medians of {} runs each, with the least and the most; ~ marks ranges that overlap.\n",
        settings.runs);
  }
  if (settings.emulation) {
    text +=
        "The GPU is emulated: waits and wall time include the emulator, and say nothing of a GPU.\n"
        "It needs a core of its own: on a busy machine, stock comes out many times too slow.\n";
  }
  return text;
}

std::string formatJson(const Settings& settings, const Comparison& comparison) {
  Json json{{"program", settings.program},
            {"emulator", settings.emulation ? Json(*settings.emulation) : Json()},
            {"runs", settings.runs},
            {"output_compared", settings.comparesOutput},
            {"ok", comparison.verdict == Verdict::Agree},
            {"finding", comparison.finding}};
  if (comparison.verdict == Verdict::Agree) {
    const Rows rows = rowsOf(comparison);
    json["wall"] = toJson(rows.wall);
    json["in_hip"] = toJson(rows.inHip);
    json["per_call"] = Json::array();
    for (const Row& row : rows.functions) json["per_call"].push_back(toJson(row));
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace hipshot::tools::ab
