#include "outline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "layers.hpp"

namespace hipshot::tools::explain {
namespace {

constexpr size_t kMostKernels = 40;
constexpr size_t kMostLines = 200;

std::string formatKernels(const Graph& graph) {
  std::map<std::string_view, size_t> counts;
  for (const Vertex& vertex : graph.vertices) {
    if (vertex.isKernel) ++counts[vertex.label];
  }
  if (counts.empty()) return "";
  std::vector<std::pair<std::string_view, size_t>> kernels(counts.begin(), counts.end());
  std::ranges::stable_sort(kernels, std::greater(), [](const auto& one) { return one.second; });
  std::string text = "\n  nodes  kernel\n";
  for (const auto& [name, count] :
       std::span(kernels).first(std::min(kernels.size(), kMostKernels))) {
    text += fmt::format("  {:>5}  {}\n", count, name);
  }
  if (kernels.size() > kMostKernels) {
    text += fmt::format("         and {} more kernels\n", kernels.size() - kMostKernels);
  }
  return text;
}

class Outliner {
 public:
  explicit Outliner(const Graph& graph) : graph_(graph), layers_(graph, /*folds=*/true) {
    addParts(layers_.parts(), 0);
  }

  std::string text() const {
    const std::span shown = std::span(lines_).first(std::min(lines_.size(), kMostLines));
    std::array<size_t, 3> widths = {5, 0, 0};
    for (const Line& line : shown) {
      for (size_t column = 0; column < widths.size(); ++column) {
        widths[column] = std::max(widths[column], line[column].size());
      }
    }
    std::string text = "\n";
    for (const auto& [number, after, place, label] : shown) {
      text += fmt::format("  {:>{}}  {:{}}  {:{}}  {}\n", number, widths[0], after, widths[1],
                          place, widths[2], label);
    }
    if (lines_.size() > shown.size()) {
      text += fmt::format("         and {} more lines, which a .dot picture has\n",
                          lines_.size() - shown.size());
    }
    return text;
  }

 private:
  using Line = std::array<std::string, 4>;

  void addParts(const std::vector<Part>& parts, size_t depth) {
    const std::string indent(2 * depth, ' ');
    for (const Part& part : parts) {
      const unsigned vertex = layers_.vertexAt(part.first);
      if (part.period > 1) {
        lines_.push_back({"", "", "",
                          fmt::format("{}{}, {} nodes each:", indent, layers_.describeRounds(part),
                                      part.period)});
        addParts(part.body, depth + 1);
        continue;
      }
      const std::string rounds = part.rounds > 1 ? layers_.describeRounds(part) + ": " : "";
      lines_.push_back({fmt::format("{}", vertex), dependenciesAt(part.first),
                        layers_.placesOf(vertex), indent + rounds + graph_.vertices[vertex].label});
    }
  }

  // Empty if it just follows what is above it.
  std::string dependenciesAt(size_t position) const {
    const std::vector<unsigned>& all = graph_.vertices[layers_.vertexAt(position)].dependencies;
    if (all.size() == 1 && layers_.positionOf(all.front()) + 1 == position) return "";
    return asRanges({all.begin(), all.end()});
  }

  const Graph& graph_;
  Layers layers_;
  std::vector<Line> lines_ = {{"node", "after", "on", "does"}};
};

}  // namespace

std::string formatOutline(const Graph& graph) {
  return formatKernels(graph) + Outliner(graph).text();
}

}  // namespace hipshot::tools::explain
