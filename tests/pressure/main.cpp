// Runs each case in a process of its own. A fault under pressure is often a hang, a runtime reads
// its settings only once, and what one case leaves behind would upset the counts of the next.
//
// A tag of the form [NAME=VALUE] puts that variable in the case's environment.

#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/internal/catch_test_case_registry_impl.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>

#include "pressure.hpp"

namespace {

constexpr int kSkipped = 4;  // Catch2's exit status when all that it ran was skipped

unsigned deadline = 120;  // in seconds

[[noreturn]] void becomeCase(const Catch::TestCaseInfo& info) {
  for (const Catch::Tag& tag : info.tags) {
    const std::string text(tag.original);
    if (const size_t equals = text.find('='); equals != std::string::npos) {
      setenv(text.substr(0, equals).c_str(), text.substr(equals + 1).c_str(), 1);
    }
  }
  std::string filter;
  for (const char letter : info.name) {
    if (letter == ',') filter += '\\';
    filter += letter;
  }
  execl("/proc/self/exe", "pressure_tests", "--here", "--deadline",
        std::to_string(deadline).c_str(), filter.c_str(), nullptr);
  std::_Exit(EXIT_FAILURE);
}

bool passesAlone(const Catch::TestCaseInfo& info) {
  const pid_t child = fork();
  if (child == 0) becomeCase(info);
  int status = -1;
  waitpid(child, &status, 0);
  const bool isSkipped = WIFEXITED(status) && WEXITSTATUS(status) == kSkipped;
  const char* verdict = status == 0 ? "passed" : isSkipped ? "skipped in part or whole" : "FAILED";
  std::cout << "case " << verdict << ": " << info.name << '\n' << std::flush;
  return status == 0 || isSkipped;
}

// Ends a case that goes from one assertion to the deadline without reaching another. Catch2 answers
// SIGTERM by reporting the last one.
struct Watchdog : Catch::EventListenerBase {
  using EventListenerBase::EventListenerBase;

  void testCaseStarting(const Catch::TestCaseInfo& /*info*/) override {
    std::signal(SIGALRM, [](int) { std::raise(SIGTERM); });
    alarm(deadline);
  }
  void assertionStarting(const Catch::AssertionInfo& /*info*/) override { alarm(deadline); }
};

}  // namespace

CATCH_REGISTER_LISTENER(Watchdog)

int main(int argc, char** argv) {
  Catch::Session session;
  bool runsHere = false;
  using Catch::Clara::Opt;
  session.cli(session.cli() |
              Opt(runsHere)["--here"]("run in this process, whose environment is left as it is") |
              Opt(deadline, "seconds")["--deadline"]("when a case counts as hanging"));
  if (const int status = session.applyCommandLine(argc, argv)) return status;

  const Catch::Config& config = session.config();
  if (config.showHelp() || config.listTests() || config.listTags()) return session.run();
  if (runsHere) {
    pressure::patience = std::chrono::seconds(deadline) / 2;
    return session.run();
  }
  const auto cases =
      Catch::filterTests(Catch::getAllTestCasesSorted(config), config.testSpec(), config);
  bool allPass = !cases.empty();
  for (const Catch::TestCaseHandle& each : cases) {
    allPass &= passesAlone(each.getTestCaseInfo());
  }
  return allPass ? EXIT_SUCCESS : EXIT_FAILURE;
}
