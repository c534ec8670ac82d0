// What the library prints, as HIPSHOT_LOG and HIPSHOT_LOG_FILE choose.

#include <catch2/generators/catch_generators.hpp>
#include <regex>

#include "harness.hpp"

namespace hipshot::tools::test {
namespace {

class Log : public Scratch {
 public:
  Completion example(const char* level, const char* emulator = "--emulate=stats") const {
    return hipshot({"run", emulator, program("branching_graph"), "check"},
                   {{"HIPSHOT_LOG", level}});
  }
};

TEST_CASE_METHOD(Log, "the log has each call, and no packet unless asked") {
  const std::string log = example(" Calls\r").output;
  CHECK(occurrences(log, "] hipGraphLaunch(graphExec=0x") == 3);
  CHECK(occurrences(log, "] hipGraphAddKernelNode(") == 33);
  CHECK(occurrences(log, " packet ") == 0);
  CHECK(occurrences(example("errors").output, "hipshot: ") == 0);
}

TEST_CASE_METHOD(Log, "the log has the packets that the GPU saw") {
  const bool hasFormat4 = GENERATE(true, false);
  const Completion run =
      example("packets", hasFormat4 ? "--emulate=stats" : "--emulate=stats,gfx90a");
  CHECK(occurrences(run.output, ": format 4 dispatch") == statistic(run, "format4"));
  CHECK(occurrences(run.output,
                    hasFormat4 ? "format 4 dispatch, 16x1x1 groups of 64x1x1"
                               : "base dispatch, 1024x1x1 work-items in groups of 64x1x1") == 3);
  CHECK(occurrences(run.output, ": barrier, waits for 0x") >= 9);
}

TEST_CASE_METHOD(Log, "the log names a call's error and its cause") {
  const Completion completion = hipshot({"run", "--emulate", program("branching_graph")},
                                        {{"HIPSHOT_LOG", "calls"}, {"HIP_VISIBLE_DEVICES", "-1"}});
  CHECK_THAT(completion.output,
             ContainsSubstring("] hipHostMalloc -> hipErrorNoDevice: HIP_VISIBLE_DEVICES hides"));
}

TEST_CASE_METHOD(Log, "each of stock's variables that is set and ignored gets one line") {
  const Completion completion = hipshot({"run", "--emulate", program("branching_graph"), "check"},
                                        {{"AMD_LOG_LEVEL", "3"},
                                         {"ROC_P2P_SDMA_SIZE", "1"},
                                         {"AMD_LOG_MASK", ""},
                                         {"HSA_XNACK", "0"}});
  requireExit(completion, 0);
  CHECK(occurrences(completion.output, "hipshot: ") == 2);
  CHECK_THAT(completion.output, ContainsSubstring("ignoring AMD_LOG_LEVEL,") &&
                                    ContainsSubstring("ignoring ROC_P2P_SDMA_SIZE,"));
}

TEST_CASE_METHOD(Log, "a misspelt log level gets one message") {
  const Completion completion = example("packet");
  requireExit(completion, 0);
  CHECK(occurrences(completion.output, "hipshot: ") == 1);
  CHECK_THAT(completion.output,
             ContainsSubstring("HIPSHOT_LOG=packet") && ContainsSubstring("packets"));
}

TEST_CASE_METHOD(Log, "a line has the time, the process, the arguments and the kernel's name") {
  const std::string log = hipshot({"run", "--emulate", program("explain_fixture"), "1", "launch1"},
                                  {{"HIPSHOT_LOG", "calls"}})
                              .output;
  INFO(log);
  std::smatch made;
  REQUIRE(std::regex_search(
      log, made,
      std::regex(
          R"(hipshot: \[\d\d:\d\d:\d\d\.\d{6} \d+/\d+\] hipGraphInstantiate -> \w+=(\w+))")));
  CHECK_THAT(log, ContainsSubstring("hipGraphLaunch(graphExec=" + made.str(1) + ", stream=null)") &&
                      ContainsSubstring("idle<int&>(), 1x1x1, 1x1x1}"));
}

TEST_CASE_METHOD(Log, "each process has a log file of its own, which a kill leaves whole") {
  const auto [setting, ending] = GENERATE(
      table<std::string, std::string>({{"my log-%p.txt", "-PID.txt"}, {"my log", ".PID"}}));
  const Completion completion =
      hipshot({"run", "--emulate", "sh", "-c", R"("$0" 1 launch2; "$0" 1 launch2 kill0)",
               program("explain_fixture")},
              {{"HIPSHOT_LOG_FILE", setting}});
  CHECK_THAT(completion.output, !ContainsSubstring("hipshot: "));
  long files = 0;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (fs::is_directory(file)) continue;
    ++files;
    const std::string log = readFile(file);
    CHECK(occurrences(log, "] hipGraphLaunch(") == 2);
    std::smatch process;
    REQUIRE(std::regex_search(log, process, std::regex(R"( (\d+)/\d+\])")));
    CHECK(file.filename() ==
          "my log" + std::regex_replace(ending, std::regex("PID"), process.str(1)));
  }
  CHECK(files == 2);
}

TEST_CASE_METHOD(Log, "the lower levels go to the log's file too") {
  const Completion completion =
      hipshot({"run", "--emulate", "sh", "-c", R"("$0" gpu9 >/dev/null 2>&1; cat log.*)",
               program("explain_fixture")},
              {{"HIPSHOT_LOG_FILE", "log"}, {"HIPSHOT_LOG", "errors"}});
  CHECK_THAT(completion.output, ContainsSubstring("hipshot: hipSetDevice: "));
}

TEST_CASE_METHOD(Log, "a log file that cannot be opened gets a message, and loses no line") {
  const Completion completion =
      hipshot({"run", "--emulate", program("explain_fixture"), "1", "launch2"},
              {{"HIPSHOT_LOG_FILE", "missing/log"}});
  requireExit(completion, 0);
  CHECK(occurrences(completion.output, "No such file or directory") == 1);
  CHECK(occurrences(completion.output, "] hipGraphLaunch(") == 2);
}

}  // namespace
}  // namespace hipshot::tools::test
