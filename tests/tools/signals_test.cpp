// What signals do to the command, and to the programs that it starts.

#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "harness.hpp"

namespace hipshot::tools::test {
namespace {

class Signals : public Scratch {
 public:
  // Runs the verb on a script that does `first`, signals the command alone and then idles. The
  // signal is not left ignored, as it is for a test suite that was started in the background.
  Completion signalDuring(Words verb, int signal, const std::string& first = "") const {
    std::ofstream(folder / "script")
        << "#!/bin/sh\n"
        << first << "\necho $$ >pid; kill -" << signal << " $PPID; exec sleep 100\n";
    fs::permissions(folder / "script", fs::perms::owner_all);
    verb.insert(verb.begin(), {"env", "--default-signal", program("hipshot")});
    verb.emplace_back("./script");
    // The shell outlives the command, so that the end of this run is not what ends the script.
    verb.insert(verb.begin(), {"sh", "-c", R"(ulimit -c 0; "$@"; status=$?
      for try in $(seq 600); do
        grep -qs '^State:.[^Z]' /proc/$(cat pid)/status || exit $status
        sleep 0.1
      done; echo "the program was left running")",
                               "sh"});
    return run(verb);
  }
};

TEST_CASE_METHOD(Signals, "a signal to explain ends the program, and the report appears") {
  const int signal = GENERATE(SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1);
  const Completion told =
      signalDuring({"explain", "--emulate"}, signal, '\'' + program("explain_fixture") + "' 3");
  requireExit(told, 128 + signal);
  CHECK_THAT(told.output, ContainsSubstring("Graph 1") &&
                              ContainsSubstring("ended with signal " + std::to_string(signal)));
}

TEST_CASE_METHOD(Signals, "a signal to trace ends the program, and the trace is written") {
  const Completion told = signalDuring({"trace", "--emulate"}, SIGINT,
                                       '\'' + program("explain_fixture") + "' 3 launch2");
  requireExit(told, 128 + SIGINT);
  CHECK(occurrences(readFile(folder / "hipshot-trace.json"), R"("cat":"kernel")") == 6);
}

TEST_CASE_METHOD(Signals, "no program outlives the command") {
  const std::string verb = GENERATE("ab", "conform", "explain", "trace");
  const int signal = GENERATE(SIGTERM, SIGINT, SIGUSR2, SIGALRM, SIGKILL);
  requireExit(signalDuring({verb}, signal), 128 + signal);
}

TEST_CASE_METHOD(Signals, "every verb works when it is started with SIGCHLD ignored") {
  // The program succeeds if it has inherited that, which is bit 16 of the mask.
  const Words inherits = {"grep", "-qE", "^SigIgn:.*[13579bdf]....$", "/proc/self/status"};
  const auto [verb, takesProgram] = GENERATE(table<Words, bool>({
      {{"run", "--emulate"}, true},
      {{"explain", "--emulate"}, true},
      {{"trace", "--emulate"}, true},
      {{"ab", "--emulate", "--runs=1"}, true},
      {{"doctor", "--emulate", "--seconds=0"}, false},
  }));
  Words command = {"env", "--ignore-signal=CHLD", program("hipshot")};
  command.insert(command.end(), verb.begin(), verb.end());
  if (takesProgram) command.insert(command.end(), inherits.begin(), inherits.end());
  requireExit(run(command), 0);
}

}  // namespace
}  // namespace hipshot::tools::test
