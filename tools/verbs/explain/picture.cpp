#include "picture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "launcher/text.hpp"

namespace hipshot::tools::explain {
namespace {

constexpr size_t kMostVerticesUnfolded = 60;
constexpr size_t kMostLabelBytes = 48;
constexpr std::array kQueueColours = {"#dbeafe", "#dcfce7", "#fef9c3", "#f3e8ff"};
constexpr const char* kHostColour = "#fed7aa";

constexpr const char* kPreamble = R"(digraph schedule {
  graph [fontname="Helvetica", fontsize=10, labeljust=l, nodesep=0.3, ranksep=0.28, newrank=true];
  node [fontname="Helvetica", fontsize=10, shape=box, style=filled, fillcolor=white, height=0.26,
        margin="0.08,0.06"];
  edge [arrowsize=0.6];
)";

constexpr const char* kLegend = R"(  label=<<br align="left"/>
Each box of colour is a batch: one copy into one queue.<br align="left"/>
<font color="#dc2626"><b>Red:</b></font> a wait for a signal, which takes a barrier packet.<br align="left"/>
<font color="#6b7280"><b>Grey:</b></font> an edge or a node that takes no packet.<br align="left"/>
<font color="#2563eb"><b>Blue, dotted:</b></font> an order that only the shared queue imposes.<br align="left"/>>;
}
)";

// For an HTML-like label, in which Graphviz still expands backslashes.
std::string asText(const std::string& label) {
  if (label.size() <= kMostLabelBytes) return xmlEscaped(escaped(label, "\\"));
  size_t end = kMostLabelBytes;
  while (end > 0 && (label[end] & 0xc0) == 0x80) --end;  // to the start of a UTF-8 character
  return xmlEscaped(escaped(label.substr(0, end), "\\")) + "...";
}

class Painter {
 public:
  explicit Painter(const Graph& graph)
      : graph_(graph), fences_(size()), boxOf_(size()), folded_(size(), 1) {
    for (const Batch& batch : graph.batches) {
      for (const auto& [bytes, vertex] : batch.packets) {
        if (vertex != kNone) fences_[vertex] = bytes.fences();
      }
    }
    std::iota(boxOf_.begin(), boxOf_.end(), 0);
    if (size() > kMostVerticesUnfolded) foldChains();
  }

  Picture paint() && {
    addBoxes();
    addEdges();
    picture_.dot += kLegend;
    return std::move(picture_);
  }

 private:
  size_t size() const { return graph_.vertices.size(); }
  const Vertex& at(size_t vertex) const { return graph_.vertices[vertex]; }

  template <class... Values>
  void add(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(picture_.dot), format, std::forward<Values>(values)...);
  }

  // A dispatch joins the box before it in its batch, if it follows that alone and both are plain.
  void foldChains() {
    std::vector<unsigned> dependents(size());
    for (const Vertex& vertex : graph_.vertices) {
      for (const unsigned dependency : vertex.dependencies) ++dependents[dependency];
    }
    const auto isPlain = [&](int vertex) {
      return vertex != kNone && at(vertex).dependencies.size() == 1 && dependents[vertex] == 1 &&
             at(vertex).waits.empty() && at(vertex).signal == 0 &&
             fences_[vertex].acquire != aql::Scope::System &&
             fences_[vertex].release != aql::Scope::System;
    };
    for (const Batch& batch : graph_.batches) {
      int before = kNone;
      for (const Packet& packet : batch.packets) {
        if (isPlain(before) && isPlain(packet.vertex) &&
            static_cast<int>(at(packet.vertex).dependencies.front()) == before) {
          ++folded_[boxOf_[packet.vertex] = boxOf_[before]];
        }
        before = packet.vertex;
      }
    }
  }

  void addBox(size_t vertex) {
    ++picture_.boxes;
    std::string label = asText(at(vertex).label);
    const auto addNote = [&](std::string_view note) {
      label += fmt::format(R"(<br/><font point-size="8">{}</font>)", note);
    };
    if (folded_[vertex] > 1) addNote(fmt::format("and {} more in a chain", folded_[vertex] - 1));
    if (fences_[vertex].acquire == aql::Scope::System) addNote("system acquire");
    if (fences_[vertex].release == aql::Scope::System) addNote("system release");
    const char* look = at(vertex).isNode ? "" : R"(, style="filled,rounded")";
    if (folded_[vertex] > 1) look = ", shape=box3d";
    if (at(vertex).batch == kNone)
      look = R"(, style=rounded, color="#9ca3af", fontcolor="#6b7280")";
    add("    v{} [label=<{}>{}];\n", vertex, label, look);
  }

  void addBoxes() {
    std::map<int, std::vector<size_t>> byBatch;
    for (size_t vertex = 0; vertex < size(); ++vertex) {
      if (boxOf_[vertex] == vertex) byBatch[at(vertex).batch].push_back(vertex);
    }
    for (const auto& [index, vertices] : byBatch) {
      if (index == kNone) {
        add("  {{\n");
      } else {
        const Batch& batch = graph_.batches[index];
        add("  subgraph cluster_{} {{\n"
            "    label=\"batch {}\\l{}\\l\"; fontsize=8; style=\"filled,rounded\"; color=\"{}\";\n",
            index, index + 1, graph_.placeOf(batch),
            batch.isForGpu() ? kQueueColours[batch.lane % kQueueColours.size()] : kHostColour);
      }
      for (const size_t vertex : vertices) addBox(vertex);
      add("  }}\n");
    }
  }

  // The first look that a pair of boxes gets is the one that it keeps.
  void addEdge(size_t from, size_t to, std::string_view look) {
    if (boxOf_[from] == boxOf_[to] || !edges_.emplace(boxOf_[from], boxOf_[to]).second) return;
    add("  v{} -> v{} [{}];\n", boxOf_[from], boxOf_[to], look);
  }

  bool shareQueue(const Vertex& one, const Vertex& other) const {
    if (one.batch == kNone || other.batch == kNone) return false;
    return graph_.placeOf(graph_.batches[one.batch]) == graph_.placeOf(graph_.batches[other.batch]);
  }

  // `earlier` is the dispatch just before `later` in their queue, so no path between the two leads
  // through another of its dispatches, or through an earlier stage. A long search counts as a yes.
  bool mayDependOn(size_t later, size_t earlier) const {
    constexpr size_t kMostLookedAt = 256;
    const unsigned stage = graph_.batches[at(earlier).batch].stage;
    std::set<size_t> seen;
    for (std::vector<size_t> open = {later}; !open.empty();) {
      const Vertex& vertex = at(open.back());
      open.pop_back();
      for (const unsigned dependency : vertex.dependencies) {
        if (dependency == earlier || seen.size() > kMostLookedAt) return true;
        const Vertex& other = at(dependency);
        const bool isTooEarly =
            other.batch != kNone && (graph_.batches[other.batch].stage < stage ||
                                     (other.argumentBytes != 0 && shareQueue(other, at(later))));
        if (!isTooEarly && seen.insert(dependency).second) open.push_back(dependency);
      }
    }
    return false;
  }

  void addEdges() {
    std::map<unsigned, size_t> completers;
    for (size_t vertex = 0; vertex < size(); ++vertex) completers[at(vertex).signal] = vertex;
    for (size_t vertex = 0; vertex < size(); ++vertex) {
      for (const unsigned signal : at(vertex).waits) {
        const auto completer = completers.find(signal);  // An event's is outside the graph.
        if (completer != completers.end())
          addEdge(completer->second, vertex, R"(color="#dc2626", penwidth=1.6)");
      }
      for (const unsigned dependency : at(vertex).dependencies) {
        addEdge(dependency, vertex,
                shareQueue(at(dependency), at(vertex)) ? "weight=8" : R"(color="#9ca3af")");
      }
    }
    std::map<std::string, int> lastOn;
    for (const Batch& batch : graph_.batches) {
      if (batch.role == Role::Branch) lastOn.clear();
      for (const Packet& packet : batch.packets) {
        if (packet.vertex == kNone) continue;
        const auto [last, isFirst] = lastOn.try_emplace(graph_.placeOf(batch), packet.vertex);
        const int before = std::exchange(last->second, packet.vertex);
        if (!isFirst && !mayDependOn(packet.vertex, before)) {
          addEdge(before, packet.vertex, R"(color="#2563eb", style=dotted, penwidth=1.4)");
        }
      }
    }
  }

  const Graph& graph_;
  std::vector<aql::Fences> fences_;  // of each vertex's dispatch
  std::vector<size_t> boxOf_;        // the vertex that stands for each
  std::vector<size_t> folded_;       // how many each stands for
  std::set<std::pair<size_t, size_t>> edges_;
  Picture picture_{kPreamble};
};

}  // namespace

Picture draw(const Graph& graph) { return Painter(graph).paint(); }

}  // namespace hipshot::tools::explain
