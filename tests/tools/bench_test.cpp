// The benchmarks' graphs and arithmetic. No test here judges a time.

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "ab/report.hpp"
#include "harness.hpp"

namespace hipshot::tools::test {
namespace {

using namespace perf;

size_t edgesOf(const Shape& shape) {
  size_t edges = 0;
  for (const Node& node : shape.nodes) edges += node.dependencies.size();
  return edges;
}

Series seriesOf(std::initializer_list<double> medians) {
  Series series;
  for (const double value : medians) series.rounds.push_back({value});
  return series;
}

TEST_CASE("the reference graphs have their published sizes") {
  const auto [name, nodes, work, edges] = GENERATE(table<std::string, size_t, size_t, size_t>({
      {"straight", 50, 50, 49},
      {"parallel", 100, 100, 96},
      {"hexagon", 36, 36, 36},
      {"mixed", 27, 24, 26},
  }));
  const Shape shape = parseShape(name);
  CHECK(shape.nodes.size() == nodes);
  CHECK(shape.workNodes() == work);
  CHECK(edgesOf(shape) == edges);
  CHECK(shape.isChain() == (name == "straight" || name == "mixed"));
}

TEST_CASE("scalable graphs have exactly the size asked for, and valid edges") {
  const std::string_view family = GENERATE(from_range(kScalableShapes));
  const size_t count = GENERATE(1, 2, 3, 5, 1001);
  const Shape shape = parseShape(fmt::format("{}:{}", family, count));
  REQUIRE(shape.nodes.size() == count);
  for (size_t node = 0; node < count; ++node) {
    const auto& earlier = shape.nodes[node].dependencies;
    REQUIRE(std::ranges::adjacent_find(earlier, std::greater_equal()) == earlier.end());
    REQUIRE((earlier.empty() || earlier.back() < node));
  }
}

TEST_CASE("a random graph depends on its seed alone") {
  CHECK(edgesOf(parseShape("random:1000:7")) == edgesOf(parseShape("random:1000:7")));
  CHECK(edgesOf(parseShape("random:1000:7")) != edgesOf(parseShape("random:1000:8")));
}

TEST_CASE("a misspelt or oversized shape is refused") {
  const char* spec = GENERATE("chian:5", "chain", "chain:0", "chain:5x", "chain:-1", "straight:5",
                              "chain:99999999999", "fan:99999999999");
  CHECK_THROWS_AS(parseShape(spec), std::invalid_argument);
}

TEST_CASE("the ratio is lowest median against lowest median") {
  Comparison comparison{.row = &rowNamed("launch"),
                        .shape = "straight",
                        .stock = seriesOf({30, 20, 60}),
                        .hipshot = seriesOf({1, 4, 3})};
  CHECK(comparison.ratio() == 20);
  CHECK(comparison.spread() == std::pair(5.0, 30.0));
  CHECK(formatSummary({&comparison, 1}).empty());

  SECTION("and the summary names a row in which stock does better") {
    std::swap(comparison.stock, comparison.hipshot);
    CHECK_THAT(formatSummary({&comparison, 1}), ContainsSubstring("straight"));
  }
  SECTION("and a failure in any round leaves no figure") {
    comparison.stock.failure = "crashed";
    CHECK_FALSE(comparison.ratio().has_value());
    CHECK_THAT(formatTable({&comparison, 1}),
               ContainsSubstring("stock: crashed") && !ContainsSubstring("20"));
    CHECK_THAT(formatJson({}, {&comparison, 1}), ContainsSubstring(R"("failure": "crashed")") &&
                                                     ContainsSubstring(R"("ratio": null)"));
  }
}

TEST_CASE_METHOD(Scratch, "graph-bench measures on both runtimes and writes its reports") {
  const Completion completion =
      run({program("graph-bench"), "--emulate", "--shape=straight", "--row=launch,eager-kernel",
           "--rounds=1", "--limit-s=60", "--json=out.json", "--svg=out.svg"});
  requireExit(completion, 0);
  CHECK_THAT(completion.output, ContainsSubstring("eager-kernel") && ContainsSubstring(" 50/0\n"));
  CHECK_THAT(readFile(folder / "out.json"), !ContainsSubstring("failure"));
  CHECK_THAT(readFile(folder / "out.svg"),
             ContainsSubstring("straight") && !ContainsSubstring("no figure"));
  const auto version =
      Catch::Matchers::Matches(R"([\s\S]*(HIP |"stock_version": ")\d+\.\d+\.\d+[\s\S]*)");
  CHECK_THAT(completion.output, version);
  for (const char* file : {"out.json", "out.svg"}) CHECK_THAT(readFile(folder / file), version);
}

TEST_CASE_METHOD(Scratch, "a launch has no more barriers than stock's, and no other extra packet") {
  const std::string shape = GENERATE("straight", "parallel", "hexagon", "mixed", "decode:100",
                                     "chains:101", "diamonds:100", "fan:100", "random:200:5");
  const auto countOn = [&](std::vector<std::string> words) {
    words.insert(words.end(), {"--emulate=skip-shaders", program("graph-measure"), shape, "100",
                               "60", "0", "launch"});
    const Completion completion = hipshot(words);
    requireExit(completion, 0);
    return readingsIn(completion.output).at(0);
  };
  const Reading ours = countOn({"run"});
  const Reading theirs = countOn({"run", "--stock"});
  CAPTURE(shape, ours.barriers, theirs.barriers);
  CHECK(ours.barriers <= theirs.barriers);
  CHECK(ours.packets - ours.barriers == static_cast<double>(parseShape(shape).workNodes()));
}

TEST_CASE_METHOD(Scratch, "graph-topology takes a length, a width and a kernel duration") {
  const Completion completion =
      hipshot({"run", "--emulate=stats", program("graph-topology"), "--shape=parallel",
               "--length=3", "--width=2", "--kernel-us=5", "--repeats=4", "--upload"});
  requireExit(completion, 0);
  CHECK_THAT(completion.output, ContainsSubstring("parallel, 6 nodes"));
  // Two kernels to warm up; then the first launch, the repeats, and as many between events.
  CHECK(statistic(completion, "format4") == 2 + 6 * (1 + 4 + 4));
}

}  // namespace
}  // namespace hipshot::tools::test
