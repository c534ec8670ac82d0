#include <catch2/generators/catch_generators.hpp>
#include <random>
#include <set>

#include "harness.hpp"
#include "verbs/explain/repeats.hpp"

namespace hipshot::tools::test {
namespace {

class Explain : public Scratch {
 public:
  Completion explain(Words options, const Words& shapes, Environment environment = {}) const {
    options.insert(options.begin(), {"explain", "--emulate"});
    options.push_back(program("explain_fixture"));
    options.insert(options.end(), shapes.begin(), shapes.end());
    return hipshot(std::move(options), std::move(environment));
  }

  // An environment whose Graphviz is this script.
  Environment withDot(const std::string& script) const {
    std::ofstream(folder / "dot") << "#!/bin/sh\n" << script << '\n';
    fs::permissions(folder / "dot", fs::perms::owner_all);
    return {{"PATH", folder.string() + ":/bin:/usr/bin"}};
  }
};

TEST_CASE_METHOD(Explain, "explain lists the packets that each launch publishes") {
  const Completion told =
      hipshot({"explain", "--emulate=stats", "--packets", program("branching_graph"), "check"},
              {{"HIPSHOT_PUBLISH", "host"}});
  requireExit(told, 0);
  CHECK_THAT(told.output, ContainsSubstring("(correct)") && ContainsSubstring("nodes    37\n") &&
                              ContainsSubstring("queues   4\n") &&
                              ContainsSubstring("36 format 4 dispatches") &&
                              ContainsSubstring("work on another queue"));
  constexpr long kLaunches = 3;
  CHECK(occurrences(told.output, "mixKernel: format 4 dispatch, 4x1x1") == 32);
  CHECK(kLaunches * occurrences(told.output, ": format 4 dispatch") == statistic(told, "format4"));
}

TEST_CASE_METHOD(Explain, "explain says what breaks a batch") {
  const Completion pauses = explain({"--picture=pauses.dot"}, {"pauses1"});
  requireExit(pauses, 0);
  CHECK_THAT(readFile(folder / "pauses.dot"),
             ContainsSubstring("host function") && !ContainsSubstring("style=dotted"));
  CHECK_THAT(pauses.output, ContainsSubstring("2 steps for the host") &&
                                ContainsSubstring("the host does it: host function") &&
                                ContainsSubstring("it may have to wait for the host") &&
                                ContainsSubstring("an event wait") &&
                                ContainsSubstring("the host does it: pageable copy of 4 bytes"));
  CHECK_THAT(explain({}, {"5000"}).output,
             ContainsSubstring("5000 format 4 dispatches, 0 barriers") &&
                 ContainsSubstring("first stage is kept short") && ContainsSubstring("is full"));
}

TEST_CASE_METHOD(Explain, "explain shows where a condition is tested") {
  const Completion told = hipshot({"explain", "--emulate", program("jacobi_solver")});
  requireExit(told, 0);
  CHECK_THAT(told.output, ContainsSubstring("tested, after: while") &&
                              ContainsSubstring("tested, after: end of loop"));
}

TEST_CASE_METHOD(Explain, "explain says who publishes") {
  const std::string told = explain({}, {"3", "500"}, {{"HIPSHOT_PUBLISH", "device"}}).output;
  CHECK(occurrences(told, "the host copies") == 1);
  CHECK(occurrences(told, "a kernel copies") == 1);
}

TEST_CASE_METHOD(Explain, "explain draws each distinct graph, and names stay text") {
  const Completion told = explain({"--picture", "my graph.dot"}, {"3", "500", "3", "wide5"});
  requireExit(told, 0);
  CHECK_THAT(told.output, ContainsSubstring("Graph 3") && !ContainsSubstring("Graph 4") &&
                              ContainsSubstring("1 of the 4 instantiations"));
  const std::string chain = readFile(folder / "my graph.dot");
  CHECK(occurrences(chain, "idle&lt;int&amp;&gt;") == 3);
  CHECK_THAT(readFile(folder / "my graph-2.dot"),
             ContainsSubstring("<b>500 times in a row:</b> idle&lt;int&amp;&gt;"));

  // Three queues wait for the start, the end waits for them, and the fifth kernel must share one.
  const std::string wide = readFile(folder / "my graph-3.dot");
  CHECK(occurrences(wide, "[color=\"#dc2626\"") == 6);
  CHECK(occurrences(wide, "style=dotted") == 1);
}

// The last column of the table of nodes, a line for each.
std::string outlineIn(const std::string& report) {
  std::istringstream lines(report.substr(report.rfind('\n', report.find("node  after")) + 1));
  std::string line;
  std::getline(lines, line);
  const size_t column = line.find("does");
  std::string outline;
  while (std::getline(lines, line) && !line.empty()) outline += line.substr(column) + '\n';
  return outline;
}

TEST_CASE_METHOD(Explain, "explain folds repeated layers, and the repeats within them") {
  const auto [shape, outline] = GENERATE(table<std::string, std::string>({
      {"100000", "start\n100000 times in a row: idle<int&>\nend\n"},
      {"wide600", "start\n600 side by side: idle<int&>\nend\n"},
      {"layers80",
       "start\nembed\n80 times in a row, 13 nodes each:\n"
       "  rmsnorm\n  3 times in a row: project\n  rope\n  attend\n  project\n  add\n"
       "  rmsnorm\n  project\n  gate\n  project\n  add\n"
       "rmsnorm\nproject\nsample\nend\n"},
      {"forks120",
       "start\nembed\nmask\n120 times in a row, 15 nodes each:\n"
       "  rmsnorm\n  2 side by side, 2 nodes each:\n    project\n    rope\n"
       "  project\n  attend\n  project\n  add\n"
       "  rmsnorm\n  project\n  gate\n  project\n  project\n  add\n"
       "rmsnorm\nproject\nsample\nend\n"},
      {"experts30",
       "start\nembed\n30 times in a row, 67 nodes each:\n  rmsnorm\n  gate\n"
       "  16 side by side, 4 nodes each:\n    3 times in a row: project\n    rope\n  add\n"
       "rmsnorm\nproject\nsample\nend\n"},
  }));
  const Completion told = explain({"--picture=graph.dot"}, {shape});
  requireExit(told, 0);
  CHECK(outlineIn(told.output) == outline);
  const std::string picture = readFile(folder / "graph.dot");
  CHECK(occurrences(picture, "<table") <= 16);
  CHECK(occurrences(picture, "subgraph") == occurrences(outline, "nodes each"));
}

TEST_CASE_METHOD(Explain, "explain folds the batches that repeat, and counts each kernel's nodes") {
  const Completion told = explain({}, {"pauses50", "layers80"});
  requireExit(told, 0);
  CHECK(occurrences(told.output, "the host does it: host function") <= 2);
  CHECK_THAT(told.output,
             ContainsSubstring("more rounds as in batches") &&
                 ContainsSubstring("nodes  kernel\n    150  idle<int&>\n\n") &&
                 ContainsSubstring("nodes  kernel\n    481  project\n    161  rmsnorm\n"));
}

TEST_CASE_METHOD(Explain, "the legend of a picture has each colour that is drawn, and no other") {
  const std::string shape = GENERATE("3", "wide5", "pauses1", "pauses50", "forks120");
  requireExit(explain({"--picture=graph.dot"}, {shape}), 0);
  const std::string picture = readFile(folder / "graph.dot");
  const auto coloursIn = [](const std::string& text) {
    std::set<std::string> colours;
    for (size_t at = 0; (at = text.find("\"#", at + 1)) != std::string::npos;) {
      colours.insert(text.substr(at + 1, 7));
    }
    for (const char* ofTextOrBorders : {"#4b5563", "#475569", "#64748b"})
      colours.erase(ofTextOrBorders);
    return colours;
  };
  const size_t legend = picture.find("legend [");
  CHECK(coloursIn(picture.substr(0, legend)) == coloursIn(picture.substr(legend)));
  CHECK(coloursIn(picture).size() >= 2);
}

TEST_CASE_METHOD(Explain, "explain counts the launches of each rank, also of one that is killed") {
  const Completion told = hipshot(
      {"explain", "--emulate=gpus=2", "sh", "-c",
       R"(RANK=1 "$0" gpu1 3 launch2 3 launch4; PMI_RANK=0 "$0" 3 launch7 4 kill0; "$0" 5 launch1)",
       program("explain_fixture")});
  requireExit(told, 0);
  CHECK_THAT(told.output, ContainsSubstring("Graph 1\n  launches 7 on GPU 0 in rank 0\n"
                                            "           6 on GPU 1 in rank 1\n") &&
                              ContainsSubstring("Graph 2\n  launches 0 on GPU 0 in rank 0\n") &&
                              ContainsSubstring("Graph 3\n  launches 1 on GPU 0 in process "));
}

// Writes the sequence out again, and returns how many of its elements the parts name.
size_t unfold(const std::vector<explain::Part>& parts, const std::vector<uint64_t>& tokens,
              std::vector<uint64_t>& into) {
  size_t named = 0;
  for (const explain::Part& part : parts) {
    if (part.body.empty()) into.push_back(tokens[part.first]);
    size_t inBody = 1;
    for (size_t round = 0; round < part.rounds && !part.body.empty(); ++round) {
      inBody = unfold(part.body, tokens, into);
    }
    named += inBody;
  }
  return named;
}

TEST_CASE("folding loses nothing of a sequence") {
  std::minstd_rand random;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<uint64_t> tokens(random() % 200);
    for (uint64_t& token : tokens) token = random() % (2 + trial % 3);
    std::vector<uint64_t> again;
    const size_t named = unfold(explain::foldRepeats(tokens), tokens, again);
    REQUIRE(again == tokens);
    // Four tokens of two kinds always have a repeat.
    if (trial % 3 == 0 && tokens.size() >= 4) REQUIRE(named < tokens.size());
  }
}

TEST_CASE_METHOD(Explain, "explain hands the picture to Graphviz, or keeps what that would get") {
  const Environment graphviz = withDot(R"({ echo "$1"; cat "$3"; } >"${2#-o}")");
  requireExit(explain({"--picture=-odd.svg"}, {"3", "tangle900"}, graphviz), 0);
  CHECK_THAT(readFile(folder / "-odd.svg"), Catch::Matchers::StartsWith("-Tsvg\ndigraph"));
  CHECK_FALSE(fs::exists(folder / "-odd-2.svg"));
  CHECK(occurrences(readFile(folder / "-odd-2.svg.dot"), "idle") > 500);
}

TEST_CASE_METHOD(Explain,
                 "explain refuses a picture that it could not make before the program runs") {
  const auto [file, hasDot, status, reason] = GENERATE(table<std::string, bool, int, std::string>({
      {"graph.svg", false, 125, "Graphviz"},
      {"graph.pgn", true, 2, "unknown format"},
      {"graph", true, 2, ".svg"},
      {"missing/graph.dot", true, 2, "cannot be written"},
  }));
  const Completion told =
      hipshot({"explain", "--picture", file, "/bin/sh", "-c", ": >ran"},
              hasDot ? withDot("echo unknown format; exit 1") : Environment{{"PATH", folder}});
  requireExit(told, status);
  CHECK_THAT(told.output, ContainsSubstring(reason));
  CHECK_FALSE(fs::exists(folder / "ran"));
}

TEST_CASE_METHOD(Explain, "explain reports on a program that fails or is interrupted") {
  CHECK_THAT(hipshot({"explain", "true"}).output, ContainsSubstring("no graph"));
  requireExit(explain({}, {"3", "nonsense"}), 1);
  const Completion killed = hipshot(
      {"explain", "--emulate", "sh", "-c", R"("$0" 3; kill -TERM $$)", program("explain_fixture")});
  requireExit(killed, 143);
  CHECK_THAT(killed.output, ContainsSubstring("Graph 1") && ContainsSubstring("signal 15"));
}

}  // namespace
}  // namespace hipshot::tools::test
