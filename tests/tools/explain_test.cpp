#include <catch2/generators/catch_generators.hpp>

#include "harness.hpp"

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
  const Completion pauses = explain({"--picture=pauses.dot"}, {"pauses"});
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
  CHECK(occurrences(chain, " -> ") == 4);
  CHECK(occurrences(readFile(folder / "my graph-2.dot"), "idle") < 20);

  // Three queues wait for the start, the end waits for them, and the fifth kernel must share one.
  const std::string wide = readFile(folder / "my graph-3.dot");
  CHECK(occurrences(wide, "[color=\"#dc2626\"") == 6);
  CHECK(occurrences(wide, "style=dotted") == 1);
}

TEST_CASE_METHOD(Explain, "explain hands the picture to Graphviz, or keeps what that would get") {
  const Environment graphviz = withDot(R"({ echo "$1"; cat "$3"; } >"${2#-o}")");
  requireExit(explain({"--picture=-odd.svg"}, {"3", "wide600"}, graphviz), 0);
  CHECK_THAT(readFile(folder / "-odd.svg"), Catch::Matchers::StartsWith("-Tsvg\ndigraph"));
  CHECK_FALSE(fs::exists(folder / "-odd-2.svg"));
  CHECK(occurrences(readFile(folder / "-odd-2.svg.dot"), "idle") == 600);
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
