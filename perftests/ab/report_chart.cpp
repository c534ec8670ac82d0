#include <algorithm>

#include "report.hpp"

namespace hipshot::perf {
namespace {

constexpr int kWidth = 720;
constexpr int kMargin = 20;
constexpr int kHeaderHeight = 76;
constexpr int kBarsLeft = 170;
constexpr int kLongestBar = 385;
constexpr int kBarPitch = 18;
constexpr int kGroupGap = 14;

struct Side {
  std::string_view name;
  std::string_view colour;
  Series Comparison::* series;
};

constexpr std::array<Side, 3> kSides = {{{"stock", "#8c959f", &Comparison::stock},
                                         {"hipshot", "#0969da", &Comparison::hipshot},
                                         {"floor", "#1f2328", &Comparison::floor}}};

// The words are our own, or numbers, and need no escaping.
std::string text(double x, int y, std::string_view style, std::string_view words) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{}\" {}>{}</text>\n", x, y, style, words);
}

std::string bar(const Comparison& comparison, const Side& side, int top, double pixelsPerUnit) {
  const int baseline = top + 11;
  std::string svg = text(kBarsLeft - 8, baseline, R"(text-anchor="end" fill="#59636e")", side.name);
  const std::optional<Reading> reading = (comparison.*side.series).lowest();
  if (!reading) return svg + text(kBarsLeft, baseline, "", "no figure");

  const double length = std::max(1.0, reading->value * pixelsPerUnit);
  svg += fmt::format("<rect x=\"{}\" y=\"{}\" width=\"{:.1f}\" height=\"14\" fill=\"{}\"/>\n",
                     kBarsLeft, top, length, side.colour);
  std::string label = figure(reading->value) + " µs";
  const std::optional<double> ratio = comparison.ratio();
  if (side.series == &Comparison::hipshot && ratio) {
    label +=
        fmt::format(R"(<tspan dx="10" font-weight="600" fill="{}">{}× {}</tspan>)", side.colour,
                    figure(std::max(*ratio, 1 / *ratio)), *ratio >= 1 ? "faster" : "slower");
  }
  return svg + text(kBarsLeft + length + 6, baseline, "", label);
}

}  // namespace

std::string formatChart(const Method& method, std::span<const Comparison> comparisons) {
  std::vector<const Comparison*> shown;
  double longest = 0;
  for (const Comparison& comparison : comparisons) {
    if (comparison.row->row != Row::Launch) continue;
    if (std::ranges::count(kReferenceShapes, comparison.shape) == 0) continue;
    shown.push_back(&comparison);
    for (const Side& side : kSides) {
      longest = std::max(longest, (comparison.*side.series).lowest().value_or(Reading{}).value);
    }
  }
  if (longest == 0) return "";

  std::string body =
      text(kMargin, 30, R"(font-size="16" font-weight="600")",
           fmt::format("Host time of one hipGraphLaunch, against stock HIP {} (shorter is better)",
                       method.stockVersion));
  body += text(kMargin, 50, R"(fill="#59636e")",
               fmt::format("{}{}The floor only copies ready packets into a queue and rings.",
                           method.emulated ? "Emulated GPU, shader code skipped. " : "",
                           method.pm4 ? "PM4. " : ""));
  int top = kHeaderHeight;
  for (const Comparison* comparison : shown) {
    body += text(kMargin, top + 20, R"(font-size="14" font-weight="600")", comparison->shape);
    body +=
        text(kMargin, top + 37, R"(fill="#59636e")", fmt::format("{} nodes", comparison->nodes));
    for (const Side& side : kSides) {
      body += bar(*comparison, side, top, kLongestBar / longest);
      top += kBarPitch;
    }
    top += kGroupGap;
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">)"
      "\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{2}</svg>\n",
      kWidth, top, body);
}

}  // namespace hipshot::perf
