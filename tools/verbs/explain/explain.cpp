#include "explain.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <fstream>
#include <set>

#include "graph/exec/report.hpp"
#include "launcher/preparation.hpp"
#include "launcher/scratch_file.hpp"
#include "launcher/text.hpp"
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
  std::string gist = formatTable(graph, false);
  for (const Vertex& vertex : graph.vertices) {
    gist += fmt::format("{} {}\n", fmt::join(vertex.dependencies, ","), vertex.label);
  }
  return gist;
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
  environment[graph::kReportVariable] = reportFile.path();
  const Completion completion = runInForeground(settings.program, environment);

  std::set<std::string> shown;
  size_t instantiations = 0;
  size_t repeats = 0;
  std::ifstream reports(reportFile.path(), std::ios::binary);
  while (const std::optional<Graph> graph = readGraph(reports)) {
    const bool isNew = shown.insert(gistOf(*graph)).second;
    instantiations += graph->isLearnt ? 0 : 1;
    repeats += graph->isLearnt || isNew ? 0 : 1;
    if (!isNew) continue;
    const size_t number = shown.size();
    fmt::print("\nGraph {}{}\n{}", number,
               graph->isLearnt ? ": one above, with the schedule that it has learnt" : "",
               formatTable(*graph, settings.listsPackets));
    if (settings.picture.empty()) continue;
    fmt::print("\n  picture  {}\n", savePicture(draw(*graph), numbered(settings.picture, number)));
  }
  if (instantiations == 0) fmt::print("The program instantiated no graph.\n");
  if (repeats != 0) {
    fmt::print("\n{} of the {} instantiations repeated a graph above.\n", repeats, instantiations);
  }
  if (!completion.succeeded()) fmt::print("\nThe program ended with {}.\n", completion.describe());
  constexpr int kSignalled = 128;  // as shells have it
  return completion.code + (completion.kind == Completion::Kind::Signalled ? kSignalled : 0);
}

}  // namespace hipshot::tools::explain
