// hipshot trace: the file that it writes, and the summary that it prints.

#include <fmt/format.h>

#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "harness.hpp"
#include "verbs/trace/summary.hpp"

namespace hipshot::tools::test {
namespace {

using nlohmann::json;
using Events = std::vector<json>;

class Trace : public Scratch {
 public:
  // The words are the verb's options and then the program.
  Completion trace(Words words, Environment environment = {}) {
    words.insert(words.begin(), {"trace", "-o", "my trace.json"});
    Completion completion = hipshot(std::move(words), std::move(environment));
    INFO(completion.output);
    events = json::parse(readFile(folder / "my trace.json")).at("traceEvents");
    for (const fs::path& file : fs::directory_iterator(folder)) {
      CHECK_FALSE(file.filename().string().starts_with(".hipshot-trace"));
    }
    return completion;
  }

  Events with(const char* key, const char* value) const {
    Events found;
    std::ranges::copy_if(events, std::back_inserter(found),
                         [&](const json& event) { return event.value(key, "") == value; });
    return found;
  }

  // The names of the processes, or of the lines of the picture.
  std::multiset<std::string> titles(const char* kind) const {
    std::multiset<std::string> names;
    for (const json& event : with("name", kind)) names.insert(event.at("args").at("name"));
    return names;
  }

  Events events;
};

int64_t nanoseconds(const json& event, const char* key) {
  return std::llround(event.at(key).get<double>() * 1000);
}

// A viewer drops an event that overlaps another on its line, and an arrow whose end lies in none.
void requireDrawable(const Events& events) {
  using Line = std::pair<int, int>;
  std::map<Line, std::multimap<int64_t, int64_t>> endsByBegin;
  for (const json& event : events) {
    if (event.at("ph") != "X") continue;
    const int64_t begin = nanoseconds(event, "ts");
    endsByBegin[{event.at("pid"), event.at("tid")}].emplace(begin,
                                                            begin + nanoseconds(event, "dur"));
  }
  for (const auto& [line, ends] : endsByBegin) {
    const auto overlap = [](const auto& one, const auto& next) { return one.second > next.first; };
    REQUIRE(std::ranges::adjacent_find(ends, overlap) == ends.end());
  }
  for (const json& event : events) {
    if (event.value("cat", "") != "arrow") continue;
    const auto& ends = endsByBegin.at({event.at("pid"), event.at("tid")});
    const auto later = ends.upper_bound(nanoseconds(event, "ts"));
    REQUIRE((later != ends.begin() && std::prev(later)->second >= nanoseconds(event, "ts")));
  }
}

TEST_CASE_METHOD(Trace, "a trace has one event and one arrow for each kernel that the GPU ran") {
  const Completion told = trace({"--emulate=stats", program("branching_graph"), "check"},
                                {{"HIPSHOT_PUBLISH", GENERATE("host", "device")}});
  requireExit(told, 0);
  const auto activities =
      with("cat", "kernel").size() + with("cat", "copy").size() + with("cat", "fill").size();
  CHECK(std::cmp_equal(activities, statistic(told, "format4")));
  CHECK(with("name", "mixKernel").size() == size_t{3} * 32);
  CHECK(with("name", "hipGraphLaunch").size() == 3);
  CHECK(with("ph", "s").size() == activities);
  CHECK(with("ph", "f").size() == activities);
  CHECK(titles("thread_name").contains("HIP calls"));
  CHECK_THAT(told.output, ContainsSubstring("(correct)") &&
                              ContainsSubstring("Graph 1: 3 launches, with 108 kernels") &&
                              ContainsSubstring("an emulator's times"));
  requireDrawable(events);
}

TEST_CASE_METHOD(Trace, "each node of a chain begins after the one before it has ended") {
  requireExit(trace({"--emulate", program("explain_fixture"), "1500", "launch3"}), 0);
  const Events kernels = with("cat", "kernel");
  REQUIRE(kernels.size() == 4500);
  for (size_t i = 1; i < kernels.size(); ++i) {
    REQUIRE(kernels[i].at("args").at("launch") == 1 + i / 1500);
    REQUIRE(kernels[i].at("args").at("node") == 1 + i % 1500);
    REQUIRE(kernels[i].at("tid") == kernels[0].at("tid"));
  }
  requireDrawable(events);
}

TEST_CASE_METHOD(Trace, "random programs compute the same when they are traced") {
  const auto [gpu, way] = GENERATE(table<std::string, std::string>(
      {{"gpus=2,seed=2", "host"}, {"gpus=2,slow=20,seed=1", "device"}, {"gfx1100,seed=2", "pm4"}}));
  const Completion told =
      trace({"--emulate=strict,stats," + gpu, program("random-programs"), "--count=12"},
            {{"HIPSHOT_LOG", "off"}, {"HIPSHOT_PUBLISH", way}, {"HIPSHOT_RUN_AHEAD_KIB", "256"}});
  requireExit(told, 0);
  CHECK(statistic(told, "pm4_buffers") == 0);
  CHECK(with("cat", "kernel").size() > 100);
  requireDrawable(events);
}

TEST_CASE_METHOD(Trace, "a killed program leaves all that it had waited for") {
  const Completion told = trace({"--emulate", program("explain_fixture"), "5", "launch1", "rush3",
                                 GENERATE("launch0", "free1"), "kill0"});
  requireExit(told, 128 + SIGKILL);
  CHECK(with("cat", "kernel").size() == 20);
}

TEST_CASE_METHOD(Trace, "a loop's rounds belong to their own launch, also while later ones wait") {
  requireExit(trace({"--emulate", program("explain_fixture"), "loop4", "launch5"}), 0);
  const Events rounds = with("name", "countRound");
  REQUIRE(rounds.size() == 20);
  for (size_t i = 0; i < rounds.size(); ++i) CHECK(rounds[i].at("args").at("launch") == 1 + i / 4);
}

TEST_CASE_METHOD(Trace, "the summary says how much work had not finished") {
  const Completion told = trace({"--emulate=gpus=2", program("explain_fixture"), "stuck1", "rush3",
                                 "gpu1", "launch0", "kill0"});
  CHECK_THAT(told.output, ContainsSubstring("The work of 3 calls had not finished"));
}

TEST_CASE_METHOD(Trace, "kernel names stay text") {
  const Completion told = trace({"--emulate", program("explain_fixture"), "odd2", "1", "launch1"});
  requireExit(told, 0);
  CHECK(with("name", "odd\"},\uFFFD").size() == 2);
  CHECK(with("name", "idle<int&>").size() == 1);
  CHECK_THAT(told.output, ContainsSubstring("Outside graphs: 2 kernels"));
}

TEST_CASE_METHOD(Trace, "each rank is a process of the trace, in the order of their numbers") {
  const Completion told =
      trace({"--emulate=gpus=2", "sh", "-c", R"(RANK=1 "$0" gpu1 2 launch1; RANK=0 "$0" 3 launch1)",
             program("explain_fixture")});
  requireExit(told, 0);
  const Events processes = with("name", "process_name");
  REQUIRE(processes.size() == 2);
  for (const int rank : {0, 1}) {
    const json& process = processes[rank];
    CHECK_THAT(process.at("args").at("name"),
               ContainsSubstring(fmt::format("rank {}: explain_fixture", rank)));
    CHECK(std::ranges::count(with("cat", "kernel"), process.at("pid"),
                             [](const json& event) { return event.at("pid"); }) == 3 - rank);
  }
  CHECK(titles("thread_name").lower_bound("emulated GPU 1")->starts_with("emulated GPU 1 queue"));
}

TEST_CASE_METHOD(Trace, "a server is traced for a window, and goes on once the file is written") {
  const char* script = R"("$0" 2 serve100 & until grep -qs '^]}' 'my trace.json'; do sleep 0.1; done
    kill -0 $! && touch stop && wait $!)";
  const Completion told =
      trace({"--emulate", "--after=1", "--for=4", "sh", "-c", script, program("explain_fixture")});
  requireExit(told, 0);
  const Events launches = with("name", "hipGraphLaunch");
  REQUIRE_FALSE(launches.empty());
  CHECK(launches.front().at("ts") >= 1e6);
  CHECK(launches.back().at("ts") < 5e6);
  CHECK(with("cat", "kernel").size() == 2 * launches.size());
}

TEST_CASE_METHOD(Trace, "a program without HIP calls gets an empty trace, and a word") {
  const Completion told = trace({"--emulate", "sh", "-c", "exit 3"});
  requireExit(told, 3);
  CHECK(events.empty());
  CHECK_THAT(told.output, ContainsSubstring("made no HIP call"));
}

TEST_CASE_METHOD(Scratch,
                 "a trace that cannot be written spares the old file, and has its summary") {
  const char* script = R"(echo old >o.json; trap '' XFSZ; ulimit -S -f 100
    "$0" trace --emulate -o o.json -- sh -c 'ulimit -S -f unlimited; exec "$0" 100 launch20' "$1")";
  const Completion told = run({"sh", "-c", script, program("hipshot"), program("explain_fixture")});
  requireExit(told, 125);
  CHECK_THAT(told.output, ContainsSubstring("cannot write 'o.json'") &&
                              ContainsSubstring("Graph 1: 20 launches"));
  CHECK(readFile(folder / "o.json") == "old\n");
}

TEST_CASE_METHOD(Scratch, "a server outlives a summary that nobody reads") {
  const char* script = R"("$0" trace --for=0.001 -- sh -c '
    until test -e hipshot-trace.json; do sleep 0.1; done; sleep 1; touch alive' 2>errors | true)";
  run({"sh", "-c", script, program("hipshot")});
  CHECK(fs::exists(folder / "alive"));
}

TEST_CASE_METHOD(Scratch, "the summary tells the critical path from the time between kernels") {
  using trace::Activity;
  std::ofstream(folder / "empty").close();
  const tracing::Recording recording(folder / "empty");
  tracing::Summary summary(recording);
  // A diamond, and the graph's exit.
  const std::vector<trace::Edge> edges = {{3, 4}, {1, 3}, {2, 3}, {0, 1}, {0, 2}};
  summary.add({{.graph = 1, .vertexCount = 5}, edges});
  const auto fill = [](uint32_t vertex, uint64_t begin, uint64_t end) {
    return Activity{begin * 1000, end * 1000, 0, 0, vertex, 0, 0, 0, Activity::Kind::Fill};
  };
  const std::vector launch = {fill(0, 100, 110), fill(1, 112, 142), fill(2, 130, 150),
                              fill(3, 155, 160)};
  for (const uint64_t number : {1, 2}) {
    summary.add({{.graph = 1, .endsLaunch = 1, .launch = number}, launch});
  }
  CHECK_THAT(
      summary.finish(),
      ContainsSubstring("on the GPU       60.00 us a launch,  120.00 us in all, 100.0%") &&
          ContainsSubstring("critical path    45.00 us a launch,   90.00 us in all,  75.0%") &&
          ContainsSubstring("gaps              7.00 us a launch,   14.00 us in all,  11.7%") &&
          ContainsSubstring("100.0%  130.00 us         8   16.25 us  fill"));
}

}  // namespace
}  // namespace hipshot::tools::test
