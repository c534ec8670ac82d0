#include <fmt/format.h>

#include "base/printable.hpp"
#include "launcher/statistics.hpp"
#include "launcher/text.hpp"
#include "report.hpp"
#include "rows.hpp"

namespace hipshot::tools::ab {
namespace {

// Of each list; --json has them all.
constexpr size_t kMostRows = 20;
constexpr size_t kMostFunctionsWithPercentiles = 3;

struct Unit {
  const char* name;
  double perSecond;
};

Unit unitFor(double seconds) {
  if (seconds >= 1) return {"s", 1};
  if (seconds >= 1e-3) return {"ms", 1e3};
  return seconds >= 1e-6 ? Unit{"µs", 1e6} : Unit{"ns", 1e9};
}

// Or all those before the point, if they are more.
std::string threeDigits(double value) {
  if (value != 0 && std::abs(value) < 0.9995) return fmt::format("{:#.3g}", value);
  return fmt::format("{:.{}f}", value, value < 9.995 ? 2 : (value < 99.95 ? 1 : 0));
}

std::string valueCell(const Row& row, const std::vector<double>& values) {
  if (values.empty()) return fmt::format("{:>7}", "-");
  const Unit unit = row.isTime() ? unitFor(median(values)) : Unit{"", 1};
  const auto scaled = [&](double value) { return threeDigits(value * unit.perSecond); };
  std::string cell = row.isTime() ? fmt::format("{:>4} {:2}", scaled(median(values)), unit.name)
                                  : fmt::format("{:>7}", scaled(median(values)));
  if (values.size() == 1) return cell;
  const auto [least, most] = std::ranges::minmax(values);
  return fmt::format("{} ({}-{})", cell, scaled(least), scaled(most));
}

std::string speedupCell(const Row& row) {
  const std::optional<double> speedup = row.speedup();
  return speedup ? fmt::format("{}{}x", row.isWithinNoise() ? "~" : "", threeDigits(*speedup)) : "";
}

std::string countCell(const Row& row) {
  const double onStock = median(row.sides[0].counts);
  const double onHipshot = median(row.sides[1].counts);
  if (onStock != onHipshot) return fmt::format("{:.0f}/{:.0f}", onStock, onHipshot);
  return onStock > 0 ? fmt::format("{:.0f}", onStock) : "";
}

class Table {
 public:
  void addTitle(std::string title) { lines_.push_back({std::move(title)}); }

  void addRow(const Row& row, size_t indent) {
    lines_.push_back({std::string(indent, ' ') + printable(row.name), countCell(row),
                      valueCell(row, row.sides[0].values), valueCell(row, row.sides[1].values),
                      speedupCell(row)});
  }

  // `showsPart` gets the index of a row and that of its part.
  template <class Predicate>
  void addList(const std::vector<Row>& rows, Predicate showsPart) {
    for (size_t index = 0; index < std::min(rows.size(), kMostRows); ++index) {
      addRow(rows[index], 2);
      for (size_t part = 0; part < rows[index].parts.size(); ++part) {
        if (showsPart(index, part)) addRow(rows[index].parts[part], 4);
      }
    }
    if (rows.size() > kMostRows) {
      addTitle(fmt::format("  and {} more, which --json has", rows.size() - kMostRows));
    }
  }

  std::string text() const {
    std::array<size_t, 5> widths{};
    for (const Line& line : lines_) {
      for (size_t column = 0; column < line.size() && !line[2].empty(); ++column) {
        widths[column] = std::max(widths[column], line[column].size());
      }
    }
    std::string text;
    for (const Line& line : lines_) {
      text += fmt::format("{:{}}  {:>{}}   {:{}}  {:{}}  {:>{}}", line[0], widths[0], line[1],
                          widths[1], line[2], widths[2], line[3], widths[3], line[4], widths[4]);
      text.erase(text.find_last_not_of(' ') + 1) += '\n';
    }
    return text;
  }

 private:
  using Line = std::array<std::string, 5>;

  std::vector<Line> lines_ = {{"", "count", "  stock", "hipshot", "speedup"}};
};

// The 99th percentile of fewer than 100 values would only be the most. Few values get none at all.
bool hasEnoughFor(const Row& row, unsigned percent) {
  return median(row.sides.back().counts) * std::min({percent, 100 - percent, 10U}) >= 100;
}

std::string formatRows(const Settings& settings, const Rows& rows) {
  Table table;
  if (!rows.figures.empty()) {
    table.addTitle(fmt::format("the program's figure: {}, where {} is better",
                               printable(settings.figure),
                               settings.isLowerBetter ? "lower" : "higher"));
    table.addList(rows.figures, [&](size_t row, size_t part) {
      const bool isBadEnd = (kFigurePercentiles[part] > 50) == settings.isLowerBetter;
      return isBadEnd && hasEnoughFor(rows.figures[row], kFigurePercentiles[part]);
    });
  }
  if (settings.windowSeconds == 0) table.addRow(rows.wall, 0);
  if (rows.functions.empty()) return table.text() + "\nNo HIP call was seen.\n";
  table.addRow(rows.inHip, 0);
  if (rows.ranks.size() > 1) table.addList(rows.ranks, [](size_t, size_t) { return false; });
  table.addTitle("mean time per call");
  table.addList(rows.functions, [&](size_t row, size_t part) {
    return row < kMostFunctionsWithPercentiles &&
           hasEnoughFor(rows.functions[row], kCallPercentiles[part]);
  });
  return table.text();
}

// The answer to "is my job faster?", for one row.
std::string judge(const Row& row, double speedup) {
  const std::string name = printable(row.name);
  if (row.isWithinNoise()) return fmt::format("{}: the difference is within the noise.\n", name);
  return fmt::format("{}: hipshot is {}x {}.\n", name, threeDigits(std::max(speedup, 1 / speedup)),
                     speedup >= 1 ? "better" : "worse");
}

}  // namespace

std::string formatTime(Seconds time) {
  const Unit unit = unitFor(time.count());
  return fmt::format("{} {}", threeDigits(time.count() * unit.perSecond), unit.name);
}

std::string formatTable(const Settings& settings, const Comparison& comparison) {
  if (!comparison.hasResults()) return comparison.finding + '\n';
  const Rows rows(settings, comparison);
  std::string text = formatRows(settings, rows) + '\n';
  const std::span headlines = rows.figures.empty() ? std::span(&rows.wall, 1) : rows.figures;
  for (const Row& row : headlines.first(std::min(headlines.size(), kMostRows))) {
    if (const std::optional<double> speedup = row.speedup()) text += judge(row, *speedup);
  }
  text += comparison.finding + '\n';
  if (settings.runs > 1)
    text += "Each value is the median of the runs, with the least and the most.\n";
  text += settings.runs < 4
              ? "~ marks a difference within the noise, as every one is with fewer than 4 runs.\n"
              : "~ marks a difference within the noise, by the Mann-Whitney test at 5%.\n";
  if (settings.emulation) {
    text +=
        "The GPU is emulated, so none of this is a GPU's speed: figures, waits and wall time "
        "include\n"
        "the emulator. It needs a core of its own: on a busy machine, stock comes out many times "
        "too slow.\n";
  }
  return text;
}

}  // namespace hipshot::tools::ab
