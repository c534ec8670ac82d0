#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "harness.hpp"
#include "launcher/runtime.hpp"

namespace hipshot::tools::test {
namespace {

// The libraries of a program that has opened HIP, with links resolved.
std::string loadedBy(const Scratch& scratch, Words command, Environment environment = {}) {
  command.insert(command.end(), {"--", program("loader_fixture"), "hipInit", "libamdhip64.so"});
  const Completion completion = scratch.run(std::move(command), std::move(environment));
  requireExit(completion, 0);
  return completion.output;
}

std::string hipshotLibrary() { return fs::canonical(installedLibrary("libamdhip64.so")); }
std::string stockLibrary() { return fs::canonical(HIPSHOT_STOCK_LIBRARY); }

TEST_CASE_METHOD(Scratch, "run passes on the program's exit status and signal") {
  const int status = GENERATE(0, 1, 42);
  requireExit(hipshot({"run", "--", "sh", "-c", "exit " + std::to_string(status)}), status);

  const Completion killed = hipshot({"run", "--stock", "--", "sh", "-c", "kill -TERM $$"});
  CHECK(killed.kind == Completion::Kind::Signalled);
  CHECK(killed.code == SIGTERM);
}

TEST_CASE_METHOD(Scratch, "run passes arguments as they are") {
  const Words program = {"printf", "<%s>", "", "a b", "[x,y]", "--stock", "--", "-h", "$HOME"};
  Words command = GENERATE(Words{"run", "--"}, Words{"run"}, Words{"run", "--emulate"});
  command.insert(command.end(), program.begin(), program.end());
  CHECK(hipshot(command).output == "<><a b><[x,y]><--stock><--><-h><$HOME>");
}

TEST_CASE_METHOD(Scratch, "run tells a missing program from one that cannot be run") {
  const Completion missing = hipshot({"run", "--", "no-such-program"});
  requireExit(missing, 127);
  CHECK_THAT(missing.output, ContainsSubstring("no-such-program"));

  std::ofstream(folder / "text") << "not executable\n";
  requireExit(hipshot({"run", "--", "./text"}), 126);
}

TEST_CASE_METHOD(Scratch, "a bad command line is refused before anything runs") {
  const auto [command, culprit] = GENERATE(table<Words, std::string>({
      {{"run", "--stok", "--", "touch", "ran"}, "--stok"},
      {{"run", "--emulate=skip-shader", "--", "touch", "ran"}, "skip-shader"},
      {{"run", "--emulate=stats,gpus=0", "--", "touch", "ran"}, "gpus=0"},
      {{"run", "--stock"}, "needs a program"},
      {{"walk"}, "walk"},
      {Words(), "conform"},
  }));
  const Completion completion = hipshot(command);
  requireExit(completion, 2);
  CHECK_THAT(completion.output, ContainsSubstring(culprit));
  CHECK_FALSE(fs::exists(folder / "ran"));
}

TEST_CASE_METHOD(Scratch, "help and version succeed") {
  const Completion help = hipshot({"run", "--help"});
  requireExit(help, 0);
  CHECK_THAT(help.output, ContainsSubstring("--stock"));
  CHECK(hipshot({"--version"}).output == "hipshot " HIPSHOT_VERSION "\n");
}

TEST_CASE_METHOD(Scratch, "run loads the chosen runtime and no other") {
  const std::string command = program("hipshot");
  const auto onlyHipshot = [](const std::string& maps) {
    CHECK_THAT(maps, ContainsSubstring(hipshotLibrary()) && !ContainsSubstring(stockLibrary()));
  };
  onlyHipshot(loadedBy(*this, {command, "run"}));
  onlyHipshot(loadedBy(*this, {command, "run", "--stock", "--", command, "run"}));
  CHECK_THAT(loadedBy(*this, {command, "run", "--stock"}),
             ContainsSubstring(stockLibrary()) && !ContainsSubstring(hipshotLibrary()) &&
                 !ContainsSubstring("libhipshot-emulator"));
}

TEST_CASE_METHOD(Scratch, "a program that does not use HIP loads no runtime") {
  const Completion completion = hipshot({"run", "cat", "/proc/self/maps"});
  requireExit(completion, 0);
  CHECK_THAT(completion.output, ContainsSubstring("libhipshot-auditor") &&
                                    !ContainsSubstring("libamdhip64") &&
                                    !ContainsSubstring("libhsa-runtime64"));
}

TEST_CASE_METHOD(Scratch, "run says when it cannot cache the answer about format 4") {
  std::ofstream(folder / "file") << "not a folder\n";
  const Completion completion =
      hipshot({"run", "--emulate", "true"}, {{"XDG_CACHE_HOME", folder / "file"}});
  requireExit(completion, 0);
  CHECK_THAT(completion.output,
             ContainsSubstring("format 4") && ContainsSubstring("XDG_CACHE_HOME"));
  CHECK(hipshot({"run", "--emulate", "true"}).output.empty());
}

TEST_CASE_METHOD(Scratch, "run keeps the user's preloads in front") {
  const Completion completion = hipshot({"run", "--emulate", "--", "printenv", "LD_PRELOAD"},
                                        {{"LD_PRELOAD", " libm.so.6 libutil.so.1:"}});
  CHECK_THAT(completion.output, Catch::Matchers::StartsWith("libm.so.6:libutil.so.1:/") &&
                                    ContainsSubstring("/libhipshot-emulator.so"));
}

TEST_CASE_METHOD(Scratch, "run starts a program built on the system's C++ library") {
  if (fs::path(HIPSHOT_CXX_LIBRARY).empty()) SKIP("ROCm uses the system's C++ library too");
  // Setting the SDK up takes apt, which is such a program.
  requireExit(hipshot({"run", "--emulate", "--", "apt-get", "--version"}), 0);
  requireExit(hipshot({"run", "--stock", "--", "apt-get", "--version"}), 0);
}

TEST_CASE_METHOD(Scratch, "run hands the options to the emulator") {
  CHECK(
      hipshot({"run", "--emulate=gpus=2,run=a", "--emulate=seed=3", "printenv", "HIPSHOT_EMULATE"})
          .output == "gpus=2,run=a,seed=3\n");
}

TEST_CASE_METHOD(Scratch, "run works from a folder that LD_PRELOAD cannot name") {
  const fs::path prefix = folder / "my tools: new";
  fs::create_directories(prefix / "bin");
  for (const char* name : {"hipshot", "hipshot-probe"}) fs::copy(program(name), prefix / "bin");
  const std::string command = prefix / "bin/hipshot";

  const Completion incomplete = run({command, "run", "--", "true"});
  requireExit(incomplete, 125);
  CHECK_THAT(incomplete.output, ContainsSubstring("libamdhip64.so"));

  fs::create_directory_symlink(installedLibrary(""), prefix / "lib");
  const Completion completion =
      run({command, "run", "--emulate=stats", "--", program("branching_graph"), "check"});
  requireExit(completion, 0);
  CHECK(statistic(completion, "format4") > 0);

  const fs::path auditor = run({command, "run", "--", "printenv", "LD_AUDIT"}).output;
  CHECK(fs::remove(auditor.parent_path()));  // the link that stood in for the folder
}

}  // namespace
}  // namespace hipshot::tools::test
