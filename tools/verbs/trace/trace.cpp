#include "trace.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/utility.hpp"
#include "exit_status.hpp"
#include "launcher/preparation.hpp"
#include "summary.hpp"
#include "timeline.hpp"

namespace hipshot::tools::tracing {
namespace {

namespace fs = std::filesystem;

// What began within the window gets this long to finish and to be written.
constexpr Seconds kGrace{2};

bool isDevice(const fs::path& output) { return fs::exists(output) && !fs::is_regular_file(output); }

fs::path fileBehind(const fs::path& output) { return fs::weakly_canonical(fs::absolute(output)); }

// Takes the processes' records. They can be gigabytes, so it lies beside the output rather than in
// a temporary folder, which may be memory. Making it also shows that the output can be written,
// before a program has run for an hour.
class RecordsFolder {
 public:
  explicit RecordsFolder(const fs::path& output) {
    const auto refuse = [&](int error) {
      throw std::invalid_argument(fmt::format("cannot write '{}': {}", output.string(),
                                              std::generic_category().message(error)));
    };
    if (!output.has_filename() || fs::is_directory(output)) refuse(EISDIR);
    if (fs::exists(output) && access(output.c_str(), W_OK) != 0) refuse(errno);
    std::string pattern =
        (isDevice(output) ? fs::temp_directory_path() : fileBehind(output).parent_path()) /
        ".hipshot-trace-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) refuse(errno);
    path_ = pattern;
  }
  RecordsFolder(const RecordsFolder&) = delete;
  RecordsFolder& operator=(const RecordsFolder&) = delete;
  ~RecordsFolder() { remove(); }

  const fs::path& path() const { return path_; }
  void remove() const noexcept {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  // Those with any record, by rank and then by process.
  std::vector<fs::path> files() const {
    std::multimap<std::pair<unsigned, int>, fs::path> sorted;
    for (const fs::directory_entry& file : fs::directory_iterator(path_)) {
      const Recording recording(file);
      if (!recording.isEmpty())
        sorted.emplace(std::pair(recording.rank(), recording.process()), file);
    }
    std::vector<fs::path> files;
    for (const auto& entry : sorted) files.push_back(entry.second);
    return files;
  }

 private:
  fs::path path_;
};

struct Totals {
  std::string summaries;
  uint64_t calls = 0;
  uint64_t activities = 0;
};

void convert(Recording recording, Timeline& timeline, Totals& totals) {
  Summary summary(recording);
  timeline.beginProcess(recording);
  for (bool hasMore = true; hasMore;) {
    std::visit(Overloaded{
                   [&](std::monostate) { hasMore = false; },
                   [&](const trace::CallRecord& call) {
                     timeline.add(call);
                     ++totals.calls;
                   },
                   [&](const Recording::Graph& graph) { summary.add(graph); },
                   [&](const trace::GraphEndRecord& end) { summary.endGraph(end.graph); },
                   [&](const Recording::Work& work) {
                     timeline.add(work);
                     summary.add(work);
                     totals.activities += work.activities.size();
                   },
               },
               recording.next());
  }
  totals.summaries += summary.finish();
}

Totals convertAll(std::span<const fs::path> files, Timeline timeline) {
  Totals totals;
  for (const fs::path& file : files) convert(Recording(file), timeline, totals);
  timeline.finish();
  return totals;
}

void printSummary(const Settings& settings, const Totals& totals) {
  fmt::print("{}\n", totals.summaries);
  if (settings.emulation && totals.activities != 0) {
    fmt::print("These are an emulator's times, and say nothing of a GPU's.\n");
  }
  if (totals.calls == 0) {
    const bool hasWindow = settings.afterSeconds != 0 || settings.forSeconds != 0;
    fmt::print("The program made no HIP call{}.\n", hasWindow ? " within the window" : "");
  }
}

// An earlier file is replaced only by a whole trace. If that cannot be written, the summary is
// still printed.
void writeTrace(const Settings& settings, const RecordsFolder& records, uint64_t start) {
  const std::vector<fs::path> files = records.files();
  const auto convertTo = [&](const fs::path& draft) {
    return convertAll(files, Timeline(draft, start, settings.emulation.has_value()));
  };
  const fs::path draft = isDevice(settings.output) ? settings.output : records.path() / "draft";
  Totals totals;
  try {
    totals = convertTo(draft);
    if (draft != settings.output) fs::rename(draft, fileBehind(settings.output));
  } catch (const std::system_error& error) {
    printSummary(settings, convertTo("/dev/null"));
    throw std::system_error(error.code(),
                            fmt::format("cannot write '{}'", settings.output.string()));
  }
  printSummary(settings, totals);
  fmt::print("Wrote {} calls and {} kernels and copies to {}, which Perfetto opens.\n",
             totals.calls, totals.activities, settings.output.string());
}

}  // namespace

int run(const Settings& settings) {
  Environment environment = prepareRuntime(Runtime::Hipshot, settings.emulation);
  const RecordsFolder records(settings.output);
  const uint64_t start = trace::now();
  const uint64_t begin = start + nanosecondsIn(settings.afterSeconds);
  const uint64_t end =
      settings.forSeconds != 0 ? begin + nanosecondsIn(settings.forSeconds) : UINT64_MAX;
  environment[trace::kRequestVariable] =
      fmt::format("{} {} {}", begin, end, records.path().string());

  // A trace that cannot be written must not take a server down with it.
  bool hasFailed = false;
  Errand writing = {.run = [&] {
    try {
      writeTrace(settings, records, start);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "hipshot: %s\n", error.what());
      hasFailed = true;
    }
    records.remove();
    std::fflush(stdout);
  }};
  if (settings.forSeconds != 0) {
    writing.delay = Seconds(settings.afterSeconds + settings.forSeconds) + kGrace;
  }
  const Completion completion = runInForeground(settings.program, environment, writing);
  if (!completion.succeeded()) fmt::print("The program ended with {}.\n", completion.describe());
  return hasFailed ? kOwnFailure : completion.statusForShell();
}

}  // namespace hipshot::tools::tracing
