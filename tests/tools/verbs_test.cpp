// What all verbs share, and hipshot doctor.

#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "base/ignored_variables.hpp"
#include "harness.hpp"
#include "verbs/doctor/time_table.hpp"

namespace hipshot::tools::test {
namespace {

TEST_CASE_METHOD(Scratch, "every verb has help, which tells of --emulate") {
  const Completion help =
      hipshot({GENERATE("run", "ab", "explain", "trace", "doctor", "tune", "conform"), "--help"});
  requireExit(help, 0);
  CHECK_THAT(help.output, ContainsSubstring("--emulate"));
}

TEST_CASE_METHOD(Scratch, "a verb refuses bad values before anything runs") {
  const auto [command, culprit] = GENERATE(table<Words, std::string>({
      {{"ab"}, "needs a program"},
      {{"ab", "--runs", "0", "touch", "ran"}, "--runs"},
      {{"ab", "--runs", "--", "touch", "ran"}, "--runs"},
      {{"ab", "--timeout=soon", "touch", "ran"}, "--timeout"},
      {{"ab", "--emulate=fast", "touch", "ran"}, "fast"},
      {{"ab", "--regex", "--figure", "(tokens", "touch", "ran"}, "no regular expression"},
      {{"ab", "--figure", "", "touch", "ran"}, "--figure"},
      {{"ab", "--lower-is-better", "touch", "ran"}, "--figure"},
      {{"ab", "--window=1", "--same-output", "touch", "ran"}, "--window"},
      {{"trace"}, "needs a program"},
      {{"trace", "-o", "missing/trace.json", "touch", "ran"}, "No such file or directory"},
      {{"trace", "-o", ".", "touch", "ran"}, "Is a directory"},
      {{"trace", "--for=0", "touch", "ran"}, "--for"},
      {{"doctor", "--seconds", "-1"}, "--seconds"},
      {{"tune", "--seconds=nan"}, "--seconds"},
      {{"doctor", "--emulate=fast"}, "fast"},
      {{"tune", "--emulate=slow-way=aql"}, "host, device and pm4"},
  }));
  const Completion completion = hipshot(command);
  requireExit(completion, 2);
  CHECK_THAT(completion.output, ContainsSubstring(culprit));
  CHECK_FALSE(fs::exists(folder / "ran"));
}

TEST_CASE_METHOD(Scratch, "a report that cannot be written is a failure") {
  requireExit(run({"sh", "-c", R"("$0" ab --runs 1 --json true >/dev/full)", program("hipshot")}),
              125);
}

TEST_CASE_METHOD(Scratch, "doctor passes on a sound GPU, and keeps other variables to itself") {
  const Completion completion = hipshot({"doctor", "--emulate", "--yes", "--seconds", "0.01"},
                                        {{"HIPSHOT_LOG", "off"}, {"MY_TOKEN", "secret"}});
  requireExit(completion, 0);
  CHECK_THAT(completion.output,
             ContainsSubstring("4, since a probe packet") &&
                 ContainsSubstring("host can address") && ContainsSubstring("HIPSHOT_LOG=off") &&
                 !ContainsSubstring("secret") &&
                 ContainsSubstring("edits during launches             ok") &&
                 ContainsSubstring("peer access                       not tried") &&
                 ContainsSubstring("sharing between processes         ok") &&
                 ContainsSubstring("device publication of loops       ok") &&
                 ContainsSubstring("pm4 publication                   not tried") &&
                 ContainsSubstring("publish  host, since") &&
                 ContainsSubstring("format 4                          ok"));
}

TEST_CASE_METHOD(Scratch, "doctor tries two GPUs together, and shows no time on the emulator") {
  const Completion completion = hipshot({"doctor", "--emulate=gfx90a,gpus=2", "--seconds=0.01"});
  requireExit(completion, 0);
  CHECK_THAT(completion.output,
             ContainsSubstring("No times are shown") && !ContainsSubstring("microseconds"));
  for (const char* probe : {"order between GPUs", "peer access", "sharing between processes"}) {
    CHECK_THAT(completion.output, ContainsSubstring(fmt::format("{:34}ok", probe)));
  }
  for (const probe::Workload& workload : probe::kWorkloads) {
    CHECK_THAT(completion.output,
               ContainsSubstring(fmt::format("{:34}       ran       ran\n", workload.title)));
  }
}

TEST_CASE("doctor shows a real GPU's times, and keeps those that came before a crash of stock") {
  const Completion ours = {.output = "chain of 20=31.5\nfour long branches=110.0\n"};
  const Completion stock = {
      .kind = Completion::Kind::Signalled, .code = SIGSEGV, .output = "chain of 20=40.2\n"};
  CHECK_THAT(doctor::timeTable(stock, ours, /*isEmulated=*/false),
             ContainsSubstring("microseconds") &&
                 ContainsSubstring("chain of 20                             40.2      31.5\n") &&
                 ContainsSubstring("four long branches                         -     110.0\n") &&
                 ContainsSubstring("On stock: " + stock.describe()) &&
                 !ContainsSubstring("FAILED"));
  CHECK_THAT(doctor::timeTable(std::nullopt, ours, /*isEmulated=*/false),
             ContainsSubstring("chain of 20                                -      31.5\n"));
}

TEST_CASE_METHOD(Scratch, "doctor lists the variables that are ignored, and those of them set") {
  const Completion completion =
      hipshot({"doctor", "--emulate", "--seconds=0"}, {{"AMD_LOG_LEVEL", "3"}});
  requireExit(completion, 0);
  CHECK_THAT(completion.output,
             ContainsSubstring("ignored    AMD_LOG_LEVEL=3\n") && !ContainsSubstring("ignoring"));
  for (const IgnoredVariable& variable : kIgnoredVariables) {
    CHECK_THAT(completion.output, ContainsSubstring(variable.name));
  }
}

TEST_CASE_METHOD(Scratch, "doctor outlives a probe that stops its queue") {
  const Completion completion = hipshot({"doctor", "--emulate=gfx90a,small-bar", "--seconds=0.01"});
  requireExit(completion, 0);
  CHECK_THAT(completion.output,
             ContainsSubstring("base, since a probe packet of format 4 was refused") &&
                 ContainsSubstring("host cannot address") &&
                 ContainsSubstring("format 3                          does not work here") &&
                 ContainsSubstring("format 4                          does not work here"));
}

TEST_CASE_METHOD(Scratch, "doctor tells hipshot's failure from the machine's") {
  const Completion ours =
      hipshot({"doctor", "--emulate=gfx90a", "--seconds=0.01"}, {{"HIPSHOT_DISPATCH_FORMAT", "4"}});
  requireExit(ours, 1);
  CHECK_THAT(ours.output, ContainsSubstring("4, since HIPSHOT_DISPATCH_FORMAT") &&
                              ContainsSubstring("On stock it passes") &&
                              !ContainsSubstring("fails too"));

  const Completion broken =
      hipshot({"doctor", "--emulate=skip-shaders,run=countDown", "--seconds=0.01"});
  requireExit(broken, 1);
  CHECK_THAT(broken.output, ContainsSubstring("wrong result") && !ContainsSubstring(" ok, ") &&
                                !ContainsSubstring("On stock it passes"));
}

TEST_CASE_METHOD(Scratch, "doctor fails without a GPU") {
  const Completion completion = hipshot({"doctor"}, {{"HIP_VISIBLE_DEVICES", "-1"}});
  requireExit(completion, 1);
  CHECK_THAT(completion.output,
             ContainsSubstring("No GPU can be used") && ContainsSubstring("ROCr"));
}

}  // namespace
}  // namespace hipshot::tools::test
