#include <bit>
#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include "harness.hpp"
#include "injected/call_timer.hpp"
#include "launcher/statistics.hpp"

namespace hipshot::tools::test {
namespace {

using Json = nlohmann::json;
using Numbers = std::vector<double>;

constexpr std::array kRuntimes = {"stock", "hipshot"};

// A shell command that does one thing on stock and another on hipshot.
std::string either(const std::string& onStock, const std::string& onHipshot) {
  return "case $HIPSHOT_LIBRARIES in '') " + onStock + ";; *) " + onHipshot + ";; esac";
}

// Sets $run to 1 in the first run, 2 in the second, and so on. The odd ones are stock's.
constexpr const char* kCountRuns = "echo >>runs; run=$(wc -l <runs); ";

class Ab : public Scratch {
 public:
  // The JSON for a shell script, whose `arguments` start with $0.
  Json compare(Words options, const std::string& script, const Words& arguments = {},
               int status = 0) const {
    options.insert(options.begin(),
                   {"sh", "-c", R"("$@" 2>errors)", "sh", program("hipshot"), "ab", "--json"});
    options.insert(options.end(), {"--", "sh", "-c", script});
    options.insert(options.end(), arguments.begin(), arguments.end());
    const Completion completion = run(options);
    INFO(readFile(folder / "errors"));
    requireExit(completion, status);
    return Json::parse(completion.output);
  }
};

Json named(const Json& rows, const std::string& name) {
  for (const Json& row : rows) {
    if (row["name"] == name) return row;
  }
  FAIL("no row is named " << name << " in " << rows.dump());
  return {};
}

TEST_CASE_METHOD(Scratch, "ab alternates between the runtimes") {
  const Completion completion =
      hipshot({"ab", "-n", "3", "sh", "-c", either("printf s", "printf h") + " >>order"});
  requireExit(completion, 0);
  CHECK(readFile(folder / "order") == "shshsh");
  CHECK_THAT(completion.output, ContainsSubstring("3/3 hipshot") &&
                                    ContainsSubstring("wall time") &&
                                    ContainsSubstring("No HIP call was seen"));
}

TEST_CASE_METHOD(Ab, "ab counts the calls of a program and its children") {
  const Json json =
      compare({"--emulate", "--runs=2", "--same-output"}, R"("$0" check && "$0" check)",
              {program("branching_graph"), "\"quoted\"\n\xff"});
  CHECK(json["ok"] == true);
  CHECK(json["program"].back() == "\"quoted\"\n\uFFFD");
  for (const char* runtime : kRuntimes) {
    CHECK(json["wall"][runtime]["runs_s"].size() == 2);
    CHECK(named(json["per_call"], "first call (start-up)")[runtime]["calls"] == 2);
    CHECK(named(json["per_call"], "hipGraphLaunch")[runtime]["calls"] == 6);
    CHECK(named(json["per_call"], "hipGraphAddKernelNode")[runtime]["calls"] == 66);
    CHECK(named(json["per_call"], "hipGraphLaunch")[runtime]["min_s"] > 0);
  }
}

TEST_CASE_METHOD(Scratch, "ab gives no times for runs that disagree or fail") {
  const auto [script, status, finding] = GENERATE(table<std::string, int, std::string>({
      {either("true", "echo broken >&2; exit 7"), 1, "on hipshot:\nbroken"},
      {either("true", "kill -TERM $$"), 1, "run 1 on hipshot gave signal 15"},
      {"seq 400000; " + either("echo a", "echo b") + "; seq 400000", 1, "differs in line 400001"},
      {"echo a; " + either("true", "echo more"), 1, "differs in line 2"},
      {"echo >>runs; test $(wc -l <runs) != 4", 1, "run 2 on hipshot gave exit status 1"},
      {"exit 4", 3, "fails on both runtimes: exit status 4"},
  }));
  const Completion completion = hipshot({"ab", "--same-output", "--", "sh", "-c", script});
  requireExit(completion, status);
  CHECK_THAT(completion.output, ContainsSubstring(finding) && !ContainsSubstring("wall time"));
}

TEST_CASE_METHOD(Scratch, "ab ends a run that is late, and tells a missing program") {
  requireExit(hipshot({"ab", "--timeout", "0.05", "sleep", "100"}), 3);
  requireExit(hipshot({"ab", "no-such-program"}), 127);
}

TEST_CASE_METHOD(Scratch, "ab counts the calls of a library that the program opens") {
  const Completion completion = hipshot({"ab", "--emulate", "--runs=1", program("loader_fixture"),
                                         "-", program("wheel/libhip_caller.so")});
  requireExit(completion, 0);
  CHECK_THAT(completion.output, ContainsSubstring("hipGetDeviceCount"));
}

TEST_CASE_METHOD(Scratch, "ab runs a script that has no #! line") {
  std::ofstream(folder / "script") << "echo >>runs\n";
  fs::permissions(folder / "script", fs::perms::owner_all);
  requireExit(hipshot({"ab", "--runs=1", "./script"}), 0);
  requireExit(hipshot({"explain", "./script"}), 0);
  CHECK(readFile(folder / "runs") == "\n\n\n");
}

TEST_CASE_METHOD(Ab, "ab sees calls through dlsym and hipGetProcAddress, in each process") {
  const Json json = compare({"--emulate", "--runs=1"}, R"("$0" 3)", {program("lookup_fixture")});
  const Json getDevice = named(json["per_call"], "hipGetDevice");
  CHECK(json["per_rank"].size() == 3);
  for (const char* runtime : kRuntimes) {
    CHECK(named(json["per_call"], "hipGetDeviceCount")[runtime]["calls"] == 6);
    CHECK(getDevice[runtime]["calls"] == 300);
    CHECK(named(getDevice["percentiles"], "p50")[runtime]["median_s"] > 0);
    CHECK(named(json["per_rank"], "process 2")[runtime]["calls"] == 104);
  }
}

TEST_CASE_METHOD(Ab, "ab adds up the processes of each rank") {
  const Json json =
      compare({"--emulate", "--runs=1"}, R"(RANK=7 "$0" 2 & OMPI_COMM_WORLD_RANK=0 "$0" 1; wait)",
              {program("lookup_fixture")});
  for (const char* runtime : kRuntimes) {
    for (const auto& [rank, calls] : {std::pair("rank 0", 1), std::pair("rank 7", 3)}) {
      const Json functions = named(json["per_rank"], rank)["per_call"];
      CHECK(named(functions, "hipGetDeviceCount")[runtime]["calls"] == calls);
    }
  }
}

TEST_CASE_METHOD(Ab, "ab finds a figure as programs print it") {
  const auto [pattern, line, value] = GENERATE(table<std::string, std::string, double>({
      {"tokens/s", "decoded at 55.25 tokens/s", 55.25},
      {"tokens/s", "step 3, tokens/s: 1,234.5\r\n", 1234.5},
      {"tokens/s", "\x1b[1m12.5\x1b[0m ± 0.3 \x1b[32mtokens/s\x1b[0m\n", 12.5},
      {"tokens per second", "(  2,00 ms per token,   500,75 tokens per second)\n", 500.75},
      {"it/s", " 10%| 1/10 [00:01<00:09,  1.50it/s]\r", 1.5},
      {"Output token throughput (tok/s)", "Output token throughput (tok/s):     812.4\n", 812.4},
      {"avg_ts", R"({"avg_ns": 5, "avg_ts": 2.5e3, "stddev_ts": 1.0})", 2500},
      {"[tok/s]", "it took 3 s\n8 [tok/s]\n", 8},
      {"tokens/s", "1.234,5 tokens/s\nso,6 tokens/s\n", 6},
      {"t/s", "| t/s |\n| --- |\n| 4.5 |\n| MiB |\n| --- |\n| 7.5 |\n", 4.5},
      {"tokens/s", std::string(100'000, 'x') + " done, 9 tokens/s\n", 9},
  }));
  std::ofstream(folder / "line") << line;
  const Json figures =
      compare({"--runs=1", "--figure", pattern}, either("cat line", "cat line >&2"))["figures"];
  REQUIRE(figures.size() == 1);
  CHECK(figures[0]["name"] == pattern);
  for (const char* runtime : kRuntimes) CHECK(figures[0][runtime]["runs"] == Numbers{value});
}

TEST_CASE_METHOD(Ab, "ab takes a figure from the group of a regular expression") {
  const Json json = compare({"--runs=1", "--regex", R"(--figure=step \d+ rate (\d+))"},
                            "echo step 3 rate 40 of 50");
  CHECK(json["figures"][0]["hipshot"]["runs"] == Numbers{40});
}

TEST_CASE_METHOD(Scratch, "ab does not guess a figure") {
  requireExit(hipshot({"ab", "--figure=rate", "echo", "rate=1e999"}), 2);
  const Completion twoNumbers = hipshot({"ab", "--figure=rate", "echo", "step 3 rate 40"});
  requireExit(twoNumbers, 2);
  CHECK_THAT(twoNumbers.output,
             ContainsSubstring("could mean 3 or 40 in the line 'step 3 rate 40'"));
  const Completion none = hipshot({"ab", "--figure=rate", "echo", "rate unknown"});
  requireExit(none, 3);
  CHECK_THAT(none.output, ContainsSubstring("no number for 'rate'"));
}

TEST_CASE_METHOD(Ab, "ab keeps the rows of llama-bench's table apart") {
  const Json figures = compare({"--figure=t/s"}, kCountRuns + either("gain=1", "gain=3") + R"(
    echo "| model     |     size | ngl |  test |           t/s |"
    echo "| --------- | -------: | --: | ----: | ------------: |"
    echo "| llama 7B  | 3.56 GiB |  99 | pp512 | 900$run.00 ± 1.50 |"
    echo "| llama 7B  | 3.56 GiB |  99 | tg128 | $((gain * 40)).00 ± 0.$run |"
    echo; echo "build: 1a2b3c, 4567")")["figures"];
  REQUIRE(figures.size() == 2);
  CHECK(figures[0]["name"] == "pp512");
  CHECK(figures[0]["stock"]["runs"] == Numbers{9001, 9003, 9005, 9007, 9009});
  CHECK(figures[0]["within_noise"] == true);
  CHECK(figures[1]["name"] == "tg128");
  CHECK(figures[1]["speedup"] == 3);
  CHECK(figures[1]["within_noise"] == false);
}

TEST_CASE_METHOD(Ab, "ab gives the percentiles of each figure that a log repeats") {
  const Json figures = compare({"--runs=1", "--figure=tokens/s"}, kCountRuns + std::string(R"(
    for n in $(seq 200); do
      echo "INFO 01-04 22:5$run:$n prompt: 7.0 tokens/s, generation: $n tokens/s"
    done
    echo "request id$run took 5 tokens/s")"))["figures"];
  CHECK(figures.size() == 3);
  CHECK(named(figures, "INFO prompt")["stock"]["median"] == 7);
  CHECK(named(figures, "other lines")["stock"]["median"] == 5);
  const Json generation = named(figures, "generation");
  CHECK(generation["hipshot"]["median"] == 100.5);
  CHECK(generation["hipshot"]["matches"] == 200);
  CHECK(named(generation["percentiles"], "p1")["hipshot"]["median"] == 2);
  CHECK(named(generation["percentiles"], "p90")["hipshot"]["median"] == 180);
}

TEST_CASE_METHOD(Scratch, "ab says which runtime is better, and when that is only noise") {
  const auto [options, onHipshot, sentence] = GENERATE(table<Words, std::string, std::string>({
      {{"--runs=4"}, "200", "rate: hipshot is 2.00x better."},
      {{"--runs=4", "--lower-is-better"}, "200", "rate: hipshot is 2.00x worse."},
      {{"--runs=3"}, "200", "rate: the difference is within the noise."},
      {{"--runs=6"}, "$((run % 4 * 100 + 1))", "rate: the difference is within the noise."},
      {{"--emulate"}, "200", "none of this is a GPU's speed"},
  }));
  Words command = {"ab", "--figure=rate"};
  command.insert(command.end(), options.begin(), options.end());
  command.insert(command.end(),
                 {"sh", "-c", kCountRuns + either("echo rate=100", "echo rate=" + onHipshot)});
  CHECK_THAT(hipshot(command).output, ContainsSubstring(sentence));
}

TEST_CASE("equal runtimes differ beyond the noise in at most 5% of all orders of their runs") {
  for (unsigned runs = 2; runs <= 16; ++runs) {
    // By the number of runs that the first runtime has.
    std::vector<unsigned> orders(runs + 1);
    std::vector<unsigned> alarms(runs + 1);
    for (unsigned order = 0; order < 1U << runs; ++order) {
      std::array<Numbers, 2> samples;
      for (unsigned place = 0; place < runs; ++place) samples[order >> place & 1].push_back(place);
      ++orders[samples[0].size()];
      alarms[samples[0].size()] += differBeyondNoise(samples[0], samples[1]) ? 1 : 0;
    }
    for (unsigned first = 0; first <= runs; ++first) {
      INFO(first << " of " << runs);
      CHECK(alarms[first] * 20 <= orders[first]);
      if (first >= 4 && runs - first >= 4) CHECK(alarms[first] > 0);
    }
  }
}

TEST_CASE("a call's bucket gives its time to within 1/32") {
  for (uint64_t time = 0; time < uint64_t{1} << 42; time += time / 50 + 1) {
    const uint64_t middle = ab::Histogram::middleOf(ab::Histogram::bucketOf(time));
    REQUIRE(std::max(time, middle) - std::min(time, middle) <= time / 32);
  }
  CHECK(ab::Histogram::bucketOf(UINT64_MAX) + 1 == ab::Histogram{}.calls.size());
}

TEST_CASE_METHOD(Ab, "ab reports a crash of stock, and keeps every other result") {
  const std::string script =
      kCountRuns + std::string("ulimit -c 0; echo rate=$run; test $run != $0 || kill -SEGV $$");
  const int crashed = GENERATE(1, 5);
  const Json json = compare({"--figure=rate"}, script, {std::to_string(crashed)}, 1);
  CHECK(json["ok"] == false);
  REQUIRE(json["failures_of_stock"].size() == 1);
  CHECK_THAT(json["finding"], ContainsSubstring("run " + std::to_string(crashed / 2 + 1) +
                                                " on stock gave signal 11"));
  Numbers others = {1, 3, 5, 7, 9};
  std::erase(others, crashed);
  CHECK(json["figures"][0]["stock"]["runs"] == others);
  CHECK(json["figures"][0]["hipshot"]["runs"] == Numbers{2, 4, 6, 8, 10});
}

TEST_CASE_METHOD(Scratch, "ab gives hipshot's results where stock never succeeds") {
  const Completion completion =
      hipshot({"ab", "--figure=rate", "sh", "-c", either("exit 9", "echo rate=42")});
  requireExit(completion, 1);
  CHECK(occurrences(completion.output, "on stock gave exit status 9") == 5);
  CHECK_THAT(completion.output, ContainsSubstring("-     42.0 (42.0-42.0)\n"));
}

TEST_CASE_METHOD(Ab, "ab leaves out the runs and the figures of a warm-up") {
  const Json figures = compare(
      {"--runs=2", "--figure=rate", "--warm-up-runs=1", "--warm-up-until=ready",
       "--warm-up-figures=2"},
      kCountRuns + std::string("printf '%s\n' rate=50 ready rate=60 rate=70 rate=$run"))["figures"];
  CHECK(figures[0]["stock"]["runs"] == Numbers{3, 5});
  CHECK(figures[0]["hipshot"]["runs"] == Numbers{4, 6});
  CHECK_THAT(compare({"--warm-up=1000"}, "true", {}, 3)["finding"],
             ContainsSubstring("an end within the warm-up"));
}

TEST_CASE_METHOD(Ab, "ab leaves out the calls of a warm-up") {
  // The script goes on once the ledger shows that the command has heard it.
  const Json json =
      compare({"--emulate", "--runs=1", "--warm-up-until=ready"}, R"("$0" 2; echo ready
    until od -An -j8 -N8 -tx8 $HIPSHOT_CALL_TALLIES | grep -q f; do sleep 0.01; done; "$0" 1)",
              {program("lookup_fixture")});
  for (const char* runtime : kRuntimes) {
    CHECK(named(json["per_call"], "hipGetDevice")[runtime]["calls"] == 100);
  }
}

TEST_CASE_METHOD(Ab, "ab stops a server after its window, and takes its summary") {
  // sed holds its output back unless that is a terminal. The shell around the server ends first.
  std::ofstream(folder / "server") << R"(
    trap '"$1" 1; echo summary: 7 tokens/s; exit 1' TERM
    { echo listening; exec sleep 100; } | sed -n p &
    wait)";
  const Json json = compare(
      {"--emulate", "--runs=1", "--figure=tokens/s", "--warm-up-until=listening", "--window=0.01"},
      R"(sh server "$0" & wait)", {program("lookup_fixture")});
  CHECK(json["ok"] == true);
  CHECK(json["wall"]["speedup"].is_null());
  CHECK(json["per_call"].empty());  // Its only calls came after the window.
  for (const char* runtime : kRuntimes) CHECK(json["figures"][0][runtime]["median"] == 7);
}

}  // namespace
}  // namespace hipshot::tools::test
