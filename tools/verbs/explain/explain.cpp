#include "explain.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <set>

#include "graph/exec/report.hpp"
#include "launcher/preparation.hpp"
#include "launcher/scratch_file.hpp"
#include "launcher/text.hpp"
#include "outline.hpp"
#include "picture.hpp"
#include "table.hpp"

namespace hipshot::tools::explain {
namespace {

namespace fs = std::filesystem;

// Beyond this, Graphviz can take minutes.
constexpr size_t kMostBoxes = 500;

bool isDotFile(const fs::path& file) {
  return file.extension() == ".dot" || file.extension() == ".gv";
}

Completion runGraphviz(const fs::path& input, const fs::path& kind, const fs::path& output) {
  try {
    return runChild({.arguments = {"dot", "-T" + kind.extension().string().substr(1),
                                   "-o" + output.string(), input}});
  } catch (const CannotRun&) {
    throw std::runtime_error("pictures need Graphviz's dot; install it, or ask for a .dot file");
  }
}

// The program may run for long, so what would lose its pictures is found out first.
void checkPicture(const fs::path& file) {
  const auto refuse = [&](std::string_view reason) {
    throw std::invalid_argument(fmt::format("cannot draw '{}': {}", file.string(), reason));
  };
  if (file.extension().string().size() < 2) refuse("end its name in .svg, .png, .pdf or .dot");
  if (fs::is_directory(file) || access(fs::absolute(file).parent_path().c_str(), W_OK) != 0) {
    refuse("it cannot be written");
  }
  if (isDotFile(file)) return;
  const Completion trial = runGraphviz("/dev/null", file, "/dev/null");
  if (!trial.succeeded()) refuse(trimmed(trial.output));
}

// Returns what to tell the user. A picture that Graphviz cannot make is kept as its input.
std::string savePicture(const Picture& picture, fs::path file) {
  std::string excuse;
  if (!isDotFile(file)) {
    if (picture.boxes > kMostBoxes) {
      excuse = fmt::format(", since {} boxes are more than {}", picture.boxes, kMostBoxes);
    } else {
      const ScratchFile input;
      writeFile(input.path(), picture.dot);
      const Completion drawing = runGraphviz(input.path(), file, file);
      if (drawing.succeeded()) return file;
      excuse = fmt::format(", since Graphviz gave {}\n{}", drawing.describe(), drawing.output);
    }
    file += ".dot";
  }
  writeFile(file, picture.dot);
  return file.string() + excuse;
}

// Programs make the same graph again and again, with other arguments.
std::string gistOf(const Graph& graph) {
  std::string gist = formatTotals(graph) + formatBatches(graph, false);
  for (const Vertex& vertex : graph.vertices) {
    gist += fmt::format("{} {}\n", fmt::join(vertex.dependencies, ","), vertex.label);
  }
  return gist;
}

// The instantiations of one graph, over all processes.
struct Kind {
  Graph first;
  std::map<Origin, uint64_t> launches;
};

struct Census {
  explicit Census(const fs::path& file) {
    std::ifstream reports(file, std::ios::binary);
    std::ifstream counters(file, std::ios::binary);
    reports.seekg(graph::kReportCounterBytes);
    std::map<std::string, size_t> indices;  // by gist
    while (const std::optional<Graph> graph = readGraph(reports, counters)) {
      const auto [known, isNew] = indices.try_emplace(gistOf(*graph), kinds.size());
      instantiations += graph->isLearnt ? 0 : 1;
      repeats += graph->isLearnt || isNew ? 0 : 1;
      processes.insert(graph->origin.process);
      if (isNew) kinds.push_back({*graph});
      kinds[known->second].launches[graph->origin] += graph->launches;
    }
  }

  // Such as "14 on GPU 1 in rank 1", for each origin.
  std::vector<std::string> describeLaunches(const Kind& kind) const {
    std::vector<std::string> lines;
    for (const auto& [origin, launches] : kind.launches) {
      lines.push_back(fmt::format("{} on GPU {}", launches, origin.device));
      if (origin.rank != kNone) {
        lines.back() += fmt::format(" in rank {}", origin.rank);
      } else if (processes.size() > 1) {
        lines.back() += fmt::format(" in process {}", origin.process);
      }
    }
    return lines;
  }

  std::vector<Kind> kinds;
  std::set<int> processes;
  size_t instantiations = 0;
  size_t repeats = 0;
};

std::vector<std::string> captionOf(const std::string& title, const Graph& graph,
                                   const std::vector<std::string>& launches) {
  constexpr size_t kMostOrigins = 8;
  const size_t nodes = std::ranges::count(graph.vertices, true, &Vertex::isNode);
  std::vector<std::string> lines = {title + ", of " + counted(nodes, "node", "nodes")};
  for (const std::string& line :
       std::span(launches).first(std::min(launches.size(), kMostOrigins))) {
    lines.push_back("Launches: " + line);
  }
  if (launches.size() > kMostOrigins) {
    lines.push_back(fmt::format("and in {} more places", launches.size() - kMostOrigins));
  }
  return lines;
}

fs::path numbered(fs::path file, size_t number) {
  if (number == 1) return file;
  return file.replace_filename(
      fmt::format("{}-{}{}", file.stem().string(), number, file.extension().string()));
}

}  // namespace

int run(const Settings& settings) {
  Environment environment = prepareRuntime(Runtime::Hipshot, settings.emulation);
  if (!settings.picture.empty()) checkPicture(settings.picture);
  const ScratchFile reportFile;
  fs::resize_file(reportFile.path(), graph::kReportCounterBytes);
  environment[graph::kReportVariable] = reportFile.path();
  const Completion completion = runInForeground(settings.program, environment);

  const Census census(reportFile.path());
  for (size_t number = 1; number <= census.kinds.size(); ++number) {
    const Graph& graph = census.kinds[number - 1].first;
    const std::vector<std::string> launches = census.describeLaunches(census.kinds[number - 1]);
    const std::string title = fmt::format("Graph {}", number);
    fmt::print("\n{}{}\n  launches {}\n{}{}{}", title,
               graph.isLearnt ? ": one above, with the schedule that it has learnt" : "",
               fmt::join(launches, "\n           "), formatTotals(graph), formatOutline(graph),
               formatBatches(graph, settings.listsPackets));
    if (settings.picture.empty()) continue;
    fmt::print("\n  picture  {}\n", savePicture(draw(graph, captionOf(title, graph, launches)),
                                                numbered(settings.picture, number)));
  }
  if (census.instantiations == 0) fmt::print("The program instantiated no graph.\n");
  if (census.repeats != 0) {
    fmt::print("\n{} of the {} instantiations repeated a graph above.\n", census.repeats,
               census.instantiations);
  }
  if (!completion.succeeded()) fmt::print("\nThe program ended with {}.\n", completion.describe());
  return completion.statusForShell();
}

}  // namespace hipshot::tools::explain
