// hipshot tune, on emulated GPUs with defects. Their timestamps only count dispatches, so each
// choice is the same on any machine.

#include <catch2/generators/catch_generators.hpp>

#include "device/format_cache.hpp"
#include "harness.hpp"
#include "publication/tuning.hpp"
#include "verbs/tune/race.hpp"

namespace hipshot::tools::test {
namespace {

using publication::Way;

class Tune : public Scratch {
 public:
  Tune() {
    unsetenv("HIPSHOT_PUBLISH");
    setenv("XDG_CACHE_HOME", (folder / "cache").c_str(), 1);
  }
  ~Tune() { unsetenv("XDG_CACHE_HOME"); }

  Completion tune(const std::string& gpu, Environment environment = {}) const {
    return hipshot({"tune", "--emulate=" + gpu, "--seconds=0", "--yes"}, std::move(environment));
  }

  // What `hipshot explain` says of a large graph, on a sound GPU.
  std::string report(const std::string& gpu = "gfx1100", Environment environment = {}) const {
    const Completion told =
        hipshot({"explain", "--emulate=" + gpu, program("hipshot-probe"), "chain", "0", "0"},
                std::move(environment));
    requireExit(told, 0);
    return told.output;
  }

  std::string wayInUse(const std::string& gpu = "gfx1100", Environment environment = {}) const {
    const std::string told = report(gpu, std::move(environment));
    if (occurrences(told, "PM4 buffer") != 0) return "pm4";
    return occurrences(told, "a kernel copies") != 0 ? "device" : "host";
  }

  // Stores a choice for a GPU without the trials, and returns its file.
  fs::path store(Way way, const std::string& gpu = "gfx1100") const {
    const std::string line =
        hipshot({"run", "--emulate=" + gpu, program("hipshot-probe"), "list"}).output;
    const size_t start = line.find('\t') + 1;
    const std::string identity = line.substr(start, line.size() - start - 1);
    REQUIRE(publication::storeTunedWay(identity, way));
    return publication::tuningFile(identity).value_or("");
  }
};

TEST_CASE_METHOD(Tune, "tune stores the fastest way that works, and the library uses it") {
  const auto [defects, way, line] = GENERATE(table<std::string, std::string, std::string>({
      {"slow-way=host", "pm4", "pm4 publication of loops          ok"},
      {"slow-way=host,wrong-way=pm4", "device", "pm4 publication of edits          does not work"},
      // The other two are then equal.
      {"slow-way=device", "host", "no other way that works is faster"},
  }));
  // Under a profiler, the wrong way would not be run.
  const Completion tuned = tune("gfx1100," + defects, {{"HSA_TOOLS_LIB", QUEUE_PROFILER}});
  requireExit(tuned, 0);
  CHECK_THAT(tuned.output, ContainsSubstring("will publish by " + way) && ContainsSubstring(line) &&
                               ContainsSubstring("say nothing of a GPU") &&
                               !ContainsSubstring("microseconds"));
  CHECK(tuned.output.find("Warning") < tuned.output.find("device publication"));
  CHECK(wayInUse() == way);
}

TEST_CASE_METHOD(Tune, "tune outlives a way that hangs, and drops a stored way that now fails") {
  store(Way::Pm4);
  const Completion tuned = tune("gfx1100,slow-way=host,wrong-way=device,hung-way=pm4");
  requireExit(tuned, 0);
  CHECK_THAT(
      tuned.output,
      ContainsSubstring("wrong result") &&
          ContainsSubstring("pm4 publication of edits          does not work here, no end") &&
          !ContainsSubstring("pm4 publication of chains"));
  CHECK(wayInUse() == "host");
}

TEST_CASE_METHOD(Tune, "tune stores nothing, and risks nothing, where the default is wrong") {
  const fs::path file = store(Way::Device);
  const Completion tuned = tune("gfx1100,wrong-way=host");
  requireExit(tuned, 1);
  CHECK_THAT(tuned.output, ContainsSubstring("FAILED") && !ContainsSubstring("Warning"));
  CHECK_FALSE(fs::exists(file));
}

TEST_CASE_METHOD(Tune, "at a terminal tune asks first, and a no changes nothing") {
  const fs::path file = store(Way::Device);
  const Completion asked = run(
      {"sh", "-c",
       R"(echo n | script -qec '"$HIPSHOT" tune --emulate=gfx1100 --seconds=0 >report 2>&1' log)"},
      {{"HIPSHOT", program("hipshot")}, {"SHELL", "/bin/sh"}});
  requireExit(asked, 1);
  CHECK_THAT(asked.output, ContainsSubstring("Warning") && ContainsSubstring("[y/N]"));
  CHECK_THAT(run({"cat", "report"}).output, ContainsSubstring("Nothing else was tried"));
  CHECK(fs::exists(file));
}

TEST_CASE_METHOD(Tune, "without a terminal tune risks nothing unless it is told to") {
  const Completion tuned = hipshot({"tune", "--emulate=gfx1100", "--seconds=0"});
  requireExit(tuned, 1);
  CHECK_THAT(tuned.output, ContainsSubstring("--yes") && !ContainsSubstring("device publication"));
}

TEST_CASE_METHOD(Tune, "tune runs no trial whose result it could not store") {
  std::ofstream(folder / "file") << "";
  const Completion tuned =
      hipshot({"tune", "--emulate=gfx1100"}, {{"XDG_CACHE_HOME", folder / "file"}});
  requireExit(tuned, 125);
  CHECK_THAT(tuned.output,
             ContainsSubstring("XDG_CACHE_HOME") && !ContainsSubstring("publication"));
}

TEST_CASE_METHOD(Tune,
                 "a stored way holds for its kind of GPU, until it is overridden or forgotten") {
  CHECK(wayInUse() == "host");
  store(Way::Pm4);
  CHECK(wayInUse() == "pm4");
  CHECK(wayInUse("gfx1101") == "host");
  CHECK(wayInUse("gfx1100", {{"HIPSHOT_PUBLISH", "host"}}) == "host");
  CHECK_THAT(hipshot({"doctor", "--emulate=gfx1100", "--seconds=0"}).output,
             ContainsSubstring("publish  pm4, since `hipshot tune` has stored that"));

  REQUIRE(device::storeFormat4Support("some GPU", true));
  requireExit(hipshot({"tune", "--forget"}), 0);
  CHECK(wayInUse() == "host");
  CHECK(device::cachedFormat4Support("some GPU") == true);
  CHECK_THAT(hipshot({"tune", "--forget"}).output, ContainsSubstring("No choice was stored"));
}

TEST_CASE_METHOD(Tune, "a stored way holds when its GPU is passed off as another") {
  store(Way::Pm4, "gfx1103");
  CHECK(wayInUse("gfx1103", {{"HSA_OVERRIDE_GFX_VERSION", "11.0.0"}}) == "pm4");
}

TEST_CASE_METHOD(Tune, "a stored way that is damaged or edited is named, and the host publishes") {
  const std::string edit = GENERATE("s/^device/pm4/", "$d", "s/$/\r/", "d", "s/hipshot [0-9]/&9/");
  const fs::path file = store(Way::Device);
  requireExit(run({"sed", "-i", edit, file}), 0);
  const std::string told = report();
  CHECK(occurrences(told, "ignoring " + file.string()) == 1);
  CHECK_THAT(told, ContainsSubstring("the host copies the packets"));
  requireExit(hipshot({"tune", "--forget"}), 0);
  CHECK_FALSE(fs::exists(file));
}

TEST_CASE_METHOD(Tune, "an answer about format 4 that the first release has stored still counts") {
  fs::create_directories(folder / "cache/hipshot/format4");
  std::ofstream(folder / "cache/hipshot/format4/0e4ed33f170b1e05")
      << "gfx1250 A GPU firmware 7\nyes\nend\n";
  CHECK(device::cachedFormat4Support("gfx1250 A GPU firmware 7") == true);
}

TEST_CASE("a way wins only by more than the noise, and only if it loses on no graph") {
  const std::vector<double> usual = {3.0, 3.1, 2.9, 3.0, 3.2};
  const std::vector<double> fast = {1.0, 1.1, 0.9, 1.0, 2.95};
  const std::vector<double> unsteady = {1.0, 3.3, 1.0, 3.4, 1.0};
  const std::vector<double> slow = {4.0, 4.0, 4.1, 4.0, 4.0};
  const auto winner = [&](const tune::Times& pm4) {
    return tune::Race{.ways = {{Way::Host, {usual, usual}}, {Way::Pm4, pm4}}}.winner();
  };
  CHECK(winner({fast, usual}) == Way::Pm4);
  CHECK(winner({unsteady, usual}) == Way::Host);
  CHECK(winner({fast, slow}) == Way::Host);

  const std::vector<double> steady(5, 3.0);
  const std::vector<double> trifleFaster(5, 2.95);
  CHECK(tune::Race{.ways = {{Way::Host, {steady, steady}}, {Way::Pm4, {trifleFaster, steady}}}}
            .winner() == Way::Host);
}

TEST_CASE("tune shows a real GPU's time for each node, beside stock's") {
  const tune::Race race = {.stock = {{{4.5}, {}}},
                           .ways = {{Way::Host, {{{3.0}, {2.0}}}}, {Way::Pm4, {{{0.75}, {0.5}}}}}};
  CHECK(race.table(/*isEmulated=*/false) ==
        "  GPU's microseconds for each node       stock      host    device       pm4\n"
        "  chain of 400 short kernels              4.50      3.00         -      0.75\n"
        "  100 forks of three short kernels           -      2.00         -      0.50\n");
}

TEST_CASE_METHOD(Scratch, "whether a GPU takes PM4 depends on its silicon, and on no override") {
  const auto [gpu, version, verdict] = GENERATE(table<std::string, std::string, std::string>(
      {{"gfx1103", "11.0.0", "0 110000 1 "}, {"gfx90a", "10.3.0", "0 100300 0 "}}));
  const Completion listed = hipshot({"run", "--emulate=" + gpu, program("hipshot-probe"), "list"},
                                    {{"HSA_OVERRIDE_GFX_VERSION", version}});
  CHECK_THAT(listed.output, ContainsSubstring(verdict));
}

}  // namespace
}  // namespace hipshot::tools::test
