// The example program on the emulator, and the probe that decides its packet format.

#include <catch2/generators/catch_generators.hpp>
#include <map>

#include "harness.hpp"
#include "launcher/runtime.hpp"

namespace hipshot::tools::test {
namespace {

// Three launches of 33 kernels. Copies and fills may add to them.
constexpr long kKernelsRun = 99;

class Example : public Scratch {
 public:
  Completion preloaded(const std::string& options = "stats") const {
    return correct(hipshot({"run", "--emulate=" + options, program("branching_graph"), "check"}));
  }

  Completion linked() const {
    return correct(run({program("branching_graph_linked"), "check"},
                       {{"LD_PRELOAD", installedLibrary("libhipshot-emulator.so")},
                        {"HIPSHOT_EMULATE", "stats"}}));
  }

  std::map<fs::path, fs::file_time_type> cacheFiles() const {
    std::map<fs::path, fs::file_time_type> files;
    for (const auto& file : fs::directory_iterator(folder / "cache/hipshot/format4")) {
      files[file.path()] = file.last_write_time();
    }
    REQUIRE_FALSE(files.empty());
    return files;
  }

  static Completion correct(Completion completion) {
    requireExit(completion, 0);
    CHECK_THAT(completion.output, ContainsSubstring("(correct)"));
    return completion;
  }
};

TEST_CASE_METHOD(Example, "the example runs on stock, in base packets and with no probe") {
  const Completion completion =
      correct(hipshot({"run", "--stock", "--emulate=stats", program("branching_graph"), "check"}));
  CHECK(statistic(completion, "base") >= kKernelsRun);
  CHECK(statistic(completion, "format4") == 0);
  CHECK_FALSE(fs::exists(folder / "cache/hipshot"));
}

TEST_CASE_METHOD(Example, "the example runs in format 4 with hipshot preloaded") {
  CHECK(statistic(preloaded(), "format4") >= kKernelsRun);
}

TEST_CASE_METHOD(Example, "the example linked to hipshot runs in format 4 once that is known") {
  CHECK(statistic(linked(), "format4") == 0);
  requireExit(hipshot({"run", "--emulate", "true"}), 0);
  CHECK(statistic(linked(), "format4") >= kKernelsRun);
}

TEST_CASE_METHOD(Example, "the example notices a wrong result") {
  const Completion completion =
      hipshot({"run", "--emulate=skip-shaders", program("branching_graph"), "check"});
  requireExit(completion, 1);
  CHECK_THAT(completion.output, ContainsSubstring("wrong"));
}

TEST_CASE_METHOD(Example, "strict mode finds the missing edge, and nothing once it is there") {
  Words command = {"run", "--emulate=strict", program("missing_edge")};
  if (GENERATE(false, true)) command.insert(command.begin() + 1, "--stock");
  const Completion broken = hipshot(command);
  requireExit(broken, 66);
  CHECK_THAT(broken.output, ContainsSubstring("race: ") && ContainsSubstring("add(") &&
                                ContainsSubstring("square(") && !ContainsSubstring("scale("));

  command.emplace_back("mended");
  const Completion mended = hipshot(command);
  requireExit(mended, 0);
  CHECK(mended.output == "3 * 63 + 63 * 63 = 4158\n");
}

TEST_CASE_METHOD(Example, "the probe is silent, whatever the emulator's options") {
  const Completion completion = hipshot({"run", "--emulate=skip-shaders,stats,gpus=2", "true"});
  requireExit(completion, 0);
  CHECK(completion.output.empty());
  CHECK(statistic(linked(), "format4") >= kKernelsRun);
}

TEST_CASE_METHOD(Example, "each kind of GPU is probed once, and keeps its own answer") {
  const Completion rejecting = preloaded("stats,gfx90a");
  CHECK(statistic(rejecting, "format4") == 0);
  CHECK(statistic(rejecting, "base") >= kKernelsRun);
  CHECK(statistic(preloaded(), "format4") >= kKernelsRun);

  const auto before = cacheFiles();
  CHECK(statistic(preloaded("stats,gfx90a"), "format4") == 0);
  CHECK(statistic(preloaded(), "format4") >= kKernelsRun);
  CHECK(cacheFiles() == before);
}

TEST_CASE_METHOD(Example, "a damaged answer is unknown, and is found again") {
  preloaded();
  const bool cutShort = GENERATE(true, false);
  for (const auto& [file, time] : cacheFiles()) {
    const std::string text = readFile(file);
    if (text.find("\nyes\n") == std::string::npos) continue;
    std::ofstream(file) << (cutShort ? text.substr(0, text.size() - 2) : "yes\nend\n");
  }
  CHECK(statistic(linked(), "format4") == 0);
  CHECK(statistic(preloaded(), "format4") >= kKernelsRun);
}

TEST_CASE_METHOD(Example, "a cache that cannot be written leaves base packets") {
  std::ofstream(folder / "cache") << "a file where the folder should be\n";
  CHECK(statistic(preloaded(), "format4") == 0);
}

}  // namespace
}  // namespace hipshot::tools::test
