// Graphviz leads edges around nodes alone, so every word of the picture is inside a node.

#include "picture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "launcher/text.hpp"
#include "layers.hpp"
#include "orderings.hpp"

namespace hipshot::tools::explain {
namespace {

constexpr size_t kMostVerticesUnfolded = 60;
constexpr size_t kMostLabelBytes = 64;
constexpr size_t kMostRowsInBox = 100;

// Graphviz crashes if `pack` meets `newrank`.
constexpr const char* kPreamble = R"(digraph schedule {
  graph [fontname="Helvetica", nodesep=0.3, ranksep=0.3, pad=0.1, pack=24, packmode="array_ut2"];
  node [fontname="Helvetica", fontsize=10, shape=plain];
  edge [arrowsize=0.6];
)";

// Whatever is drawn has one of these, and the legend has each that is used.
struct Look {
  const char* colour;
  const char* meaning;
  const char* sample = nullptr;  // of an edge, in the legend
  const char* attributes = "";   // of an edge
};

constexpr Look kLooks[] = {
    {"#dbeafe", "runs on queue 0, the launching stream's own"},
    {"#dcfce7", "runs on queue 1"},
    {"#fef9c3", "runs on queue 2"},
    {"#f3e8ff", "runs on queue 3"},
    {"#cffafe", "runs on several queues, or where the box says"},
    {"#fed7aa", "the host does it, or tests a condition"},
    {"#ffffff", "takes no packet"},
    {"#f1f5f9", "a frame holds one round of a repeat"},
    // By Ordering::Kind.
    {"#dc2626", "a wait for a signal, which takes a barrier packet", "───", "penwidth=1.6"},
    {"#000000", "an edge that the order of one queue keeps", "───", "weight=8"},
    {"#9ca3af", "an edge that needs no wait of its own", "───", "weight=2"},
    {"#2563eb", "an order that only a shared queue imposes", "· · · ·",
     "style=dotted, penwidth=1.4"},
    {"#4b5563", "any of these, from one round into a later one", "- - -",
     "style=dashed, constraint=false"},
};
enum LookIndex : size_t {
  kQueueColours = 4,
  kElsewhere = kQueueColours,
  kHost,
  kNoPacket,
  kFrame,
  kFirstEdge,
  kNextRound = std::size(kLooks) - 1,
};

// For an HTML-like label, in which Graphviz still expands backslashes.
std::string asText(const std::string& label) {
  if (label.size() <= kMostLabelBytes) return xmlEscaped(escaped(label, "\\"));
  size_t end = kMostLabelBytes;
  while (end > 0 && (label[end] & 0xc0) == 0x80) --end;  // to the start of a UTF-8 character
  return xmlEscaped(escaped(label.substr(0, end), "\\")) + "...";
}

std::string faint(std::string_view text) {
  return fmt::format(R"(<font point-size="8" color="#4b5563">{}</font>)", text);
}

class Painter {
 public:
  explicit Painter(const Graph& graph)
      : graph_(graph),
        isFolded_(size() > kMostVerticesUnfolded),
        layers_(graph, isFolded_),
        standIns_(size()) {
    for (unsigned vertex = 0; vertex < size(); ++vertex) ++standInOf(vertex).vertices;
    for (const Batch& batch : graph.batches) {
      for (const auto& [bytes, vertex] : batch.packets) {
        if (vertex == kNone) continue;
        standInOf(vertex).systemAcquires += bytes.fences().acquire == aql::Scope::System ? 1 : 0;
        standInOf(vertex).systemReleases += bytes.fences().release == aql::Scope::System ? 1 : 0;
      }
    }
    gatherEdges();
  }

  Picture paint(const std::vector<std::string>& caption) && {
    addParts(layers_.parts());
    addEdges();
    addLegend(caption);
    return std::move(picture_);
  }

 private:
  // What a vertex shows, for itself and its counterparts in other rounds.
  struct StandIn {
    size_t vertices = 0;
    size_t systemAcquires = 0;
    size_t systemReleases = 0;
    size_t edgesIn = 0;  // as drawn, and so are those out
    size_t edgesOut = 0;
    unsigned box = 0;  // by its first vertex
  };

  struct Edge {
    Ordering::Kind kind;
    bool leadsIntoLaterRound;
  };

  size_t size() const { return graph_.vertices.size(); }
  StandIn& standInOf(unsigned vertex) { return standIns_[layers_.standInOf(vertex)]; }
  unsigned vertexOf(const Part& part) const { return layers_.vertexAt(part.first); }

  template <class... Values>
  void add(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(picture_.dot), format, std::forward<Values>(values)...);
  }

  const Look& use(size_t look) {
    usedLooks_.insert(look);
    return kLooks[look];
  }

  // Of the orderings between two stand-ins, the most telling one is drawn.
  void gatherEdges() {
    for (const auto& [from, to, kind] : orderingsOf(graph_)) {
      const std::pair ends(layers_.standInOf(from), layers_.standInOf(to));
      if (ends.first == ends.second) continue;
      const Edge edge = {kind, layers_.areInDifferentRounds(from, to)};
      const auto [known, isNew] = edges_.try_emplace(ends, edge);
      known->second = {std::min(known->second.kind, kind),
                       known->second.leadsIntoLaterRound && edge.leadsIntoLaterRound};
      standIns_[ends.first].edgesOut += isNew ? 1 : 0;
      standIns_[ends.second].edgesIn += isNew ? 1 : 0;
    }
  }

  std::string placeOf(unsigned vertex) const {
    const std::set<int>& batches = layers_.batchesOf(vertex);
    if (isFolded_ || batches.empty()) return layers_.placesOf(vertex);
    return fmt::format("batch {}, {}", *batches.begin() + 1, layers_.placesOf(vertex));
  }

  size_t lookOf(unsigned vertex) const {
    const std::set<int>& batches = layers_.batchesOf(vertex);
    if (batches.empty()) return kNoPacket;
    const Batch& first = graph_.batches[*batches.begin()];
    if (!first.isForGpu()) return kHost;
    const bool hasOwnColour = first.isForOrdinaryQueue() && first.lane < kQueueColours &&
                              layers_.placesOf(vertex) == graph_.placeOf(first);
    return hasOwnColour ? first.lane : size_t{kElsewhere};
  }

  // A plain chain shares one box, with a row for each part.
  bool continuesBox(const Part& above, const Part& part) const {
    const auto isRow = [this](const Part& one) {
      return one.period == 1 && (one.rounds == 1 || !layers_.isSideBySide(one));
    };
    const auto edge = edges_.find({vertexOf(above), vertexOf(part)});
    return isRow(above) && isRow(part) && edge != edges_.end() &&
           edge->second.kind == Ordering::Kind::InQueue &&
           standIns_[vertexOf(above)].edgesOut == 1 && standIns_[vertexOf(part)].edgesIn == 1 &&
           placeOf(vertexOf(above)) == placeOf(vertexOf(part));
  }

  void addParts(std::span<const Part> parts) {
    for (size_t length = 1; !parts.empty(); parts = parts.subspan(std::exchange(length, 1))) {
      if (parts.front().period > 1) {
        addFrame(parts.front());
        continue;
      }
      while (length < std::min(parts.size(), kMostRowsInBox) &&
             continuesBox(parts[length - 1], parts[length])) {
        ++length;
      }
      addBox(parts.first(length));
    }
  }

  void addFrame(const Part& repeat) {
    const size_t frame = ++frames_;
    add("  subgraph cluster_{} {{\n  style=\"filled,rounded\"; color=\"#64748b\"; "
        "fillcolor=\"{}\";\n",
        frame, use(kFrame).colour);
    addParts(repeat.body);
    add("  rounds{} [shape=none, margin=0.08, label=<<b>{}</b><br/>{}>];\n  }}\n", frame,
        layers_.describeRounds(repeat), faint(fmt::format("{} nodes each", repeat.period)));
  }

  void addBox(std::span<const Part> rows) {
    ++picture_.boxes;
    const unsigned box = vertexOf(rows.front());
    add(R"(  v{} [label=<<table border="1" cellborder="0" cellspacing="0" cellpadding="1" color="#475569" bgcolor="{}">)",
        box, use(lookOf(box)).colour);
    const auto addRow = [this](std::string_view number, std::string_view text) {
      add("\n    "
          R"(<tr><td align="right">{}</td><td align="left">{} </td></tr>)",
          number, text);
    };
    for (const Part& row : rows) {
      const unsigned vertex = vertexOf(row);
      StandIn& standIn = standIns_[vertex];
      standIn.box = box;
      const std::string rounds =
          row.rounds > 1 ? fmt::format("<b>{}:</b> ", layers_.describeRounds(row)) : "";
      addRow(faint(fmt::format(" {}", vertex)), rounds + asText(graph_.vertices[vertex].label));
      for (const auto& [fence, count] : {std::pair("acquire", standIn.systemAcquires),
                                         std::pair("release", standIn.systemReleases)}) {
        if (count == 0) continue;
        const std::string share =
            count < standIn.vertices ? fmt::format(" in {} of {}", count, standIn.vertices) : "";
        addRow("", faint(fmt::format("with a system {}{}", fence, share)));
      }
    }
    if (const std::string place = placeOf(box); !place.empty()) {
      addRow("", faint(fmt::format("<i>{}</i>", place)));
    }
    add("</table>>];\n");
  }

  void addEdges() {
    for (const auto& [ends, edge] : edges_) {
      const unsigned from = standIns_[ends.first].box;
      const unsigned to = standIns_[ends.second].box;
      if (from == to) continue;
      const Look& look = use(kFirstEdge + static_cast<size_t>(edge.kind));
      add("  v{} -> v{} [color=\"{}\", {}];\n", from, to, look.colour,
          (edge.leadsIntoLaterRound ? use(kNextRound) : look).attributes);
    }
  }

  // No edge leads to it, so Graphviz lays it out apart, and packs it to the right of the graph.
  void addLegend(const std::vector<std::string>& caption) {
    add(R"(  legend [fontsize=9, sortv=1, label=<<table border="0" cellspacing="1" cellpadding="1">)");
    const auto addLine = [this](std::string_view text) {
      add("\n    "
          R"(<tr><td colspan="2" align="left">{}</td></tr>)",
          text);
    };
    for (const std::string& line : caption) addLine(fmt::format("<b>{}</b>", xmlEscaped(line)));
    addLine("A box is a chain of numbered nodes, from the top down.");
    if (!isFolded_) addLine("A batch is one copy of packets into one queue.");
    for (const size_t index : usedLooks_) {
      const Look& look = kLooks[index];
      add("\n    <tr>{}<td align=\"left\"> {}</td></tr>",
          look.sample != nullptr
              ? fmt::format(R"(<td><font color="{}"><b>{}</b></font></td>)", look.colour,
                            look.sample)
              : fmt::format(
                    R"(<td border="1" width="30" height="13" fixedsize="true" color="#475569" bgcolor="{}"></td>)",
                    look.colour),
          look.meaning);
    }
    add("</table>>];\n}}\n");
  }

  const Graph& graph_;
  bool isFolded_;
  Layers layers_;
  std::vector<StandIn> standIns_;  // by vertex
  std::map<std::pair<unsigned, unsigned>, Edge> edges_;
  std::set<size_t> usedLooks_;
  size_t frames_ = 0;
  Picture picture_{kPreamble};
};

}  // namespace

Picture draw(const Graph& graph, const std::vector<std::string>& caption) {
  return Painter(graph).paint(caption);
}

}  // namespace hipshot::tools::explain
