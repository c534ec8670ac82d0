#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <thread>

#include "harness.hpp"
#include "launcher/text.hpp"

namespace hipshot::tools::test {
namespace {

class Conform : public Scratch {
 public:
  Completion conform(Words arguments, Environment environment = {}) const {
    arguments.insert(arguments.begin(), {"conform", "--emulate", program("conform_fixture")});
    return hipshot(std::move(arguments), std::move(environment));
  }
};

// The text with each run of blanks as one.
std::string squeezed(std::string text) {
  const auto bothBlank = [](char left, char right) { return left == ' ' && right == ' '; };
  text.erase(std::ranges::unique(text, bothBlank).begin(), text.end());
  return text;
}

bool endsSoon(const std::string& process) {
  for (int attempt = 0; attempt < 500; ++attempt) {
    const std::string status = readFile("/proc/" + process + "/stat");
    if (status.empty() || status.find(") Z ") != std::string::npos) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

TEST_CASE_METHOD(Conform, "conform gives each way of ending its verdict") {
  const Completion completion = conform({"--exclude", "hang", "-j", "2", "--junit", "report.xml"});
  requireExit(completion, 1);
  const std::string output = squeezed(completion.output);
  for (const char* expected : {
           " hipshot stock\npassed 4 3\nfailed 3 4\ncrashed 1 1\ntimed out 0 0\nskipped 6 6\n",
           "[28/28]",
           "passed failed fail on stock: ",
           "failed failed fail by leaving early: ended without a result",
           "crashed crashed crash: signal 11",
           "skip openly: needs a unicorn\n",
           "skip with the marker: no pools\n",
           "skip as a success: Machine does not seem to have P2P\n",
           "skip with a warning: Skipping test as there is no peer\n",
           "skip without assertions: no assertions\n",
           "skip for want of a second GPU: no second GPU\n",
       }) {
    CHECK_THAT(output, ContainsSubstring(expected));
  }

  const std::string xml = readFile(folder / "report.xml");
  for (const char* expected : {
           R"(on hipshot" tests="14" failures="3" errors="1" skipped="6")",
           R"(on stock" tests="14" failures="4" errors="1" skipped="6")",
           R"(name="pass, with [brackets], &quot;quotes&quot; &amp; &lt;more&gt; \ ~")",
           R"(&lt;raw&gt; \x1b \xff é)",
           R"(<skipped message="needs a unicorn"/>)",
           R"(<error type="crashed")",
       }) {
    CHECK_THAT(xml, ContainsSubstring(expected));
  }
  CHECK_THAT(readFile(folder / "conform-logs/stock/conform_fixture/fail.log"),
             ContainsSubstring("getpid() < 0"));
}

TEST_CASE_METHOD(Conform, "conform fails only for hipshot's failures") {
  requireExit(conform({"--filter", "fail on stock", "--filter", "skip*"}), 0);
  requireExit(conform({"--filter", "fail", "--only", "stock"}), 0);
  requireExit(conform({"--filter", "fail", "--only", "hipshot"}), 1);
}

TEST_CASE_METHOD(Conform, "conform counts a case that has what it needs as passed") {
  CHECK_THAT(squeezed(conform({"--emulate=gpus=2", "--filter", "*second GPU"}).output),
             ContainsSubstring("\npassed 1 1\n"));
}

TEST_CASE_METHOD(Conform, "conform kills all of a case that times out") {
  const Completion completion = conform({"--filter=hang", "--only=hipshot", "--timeout=2"},
                                        {{"FIXTURE_CHILD_FILE", folder / "child"}});
  requireExit(completion, 1);
  CHECK_THAT(squeezed(completion.output), ContainsSubstring("\ntimed out 1\n"));
  const std::string child = readFile(folder / "child");
  REQUIRE_FALSE(child.empty());
  CHECK(endsSoon(child));
}

TEST_CASE_METHOD(Conform, "conform takes its cases along when it is ended") {
  const char* script = R"("$@" & until [ -s child ]; do sleep 0.05; done; kill $!; wait $!)";
  requireExit(run({"sh", "-c", script, "sh", program("hipshot"), "conform", "--filter=hang",
                   program("conform_fixture")},
                  {{"FIXTURE_CHILD_FILE", folder / "child"}}),
              128 + SIGTERM);
  CHECK(endsSoon(readFile(folder / "child")));
}

TEST_CASE_METHOD(Conform, "conform keeps both ends of a flood of output") {
  conform({"--filter", "*flood", "--only", "hipshot", "--logs", "logs"});
  const fs::path log = fs::directory_iterator(folder / "logs/hipshot/conform_fixture")->path();
  CHECK(fs::file_size(log) < 1'100'000);
  const std::string text = readFile(log);
  CHECK(text.find("bytes left out") != std::string::npos);
  CHECK(text.find("the last words") != std::string::npos);
}

TEST_CASE_METHOD(Conform, "conform selects by pattern and by file") {
  std::ofstream(folder / "names")
      << "\xef\xbb\xbfpass\r\n\r\n# a comment\r\n  skip openly \r\ncrash";
  std::ofstream(folder / "not") << "crash\nnot in this suite\n";
  const auto [arguments, counts] = GENERATE(table<Words, std::string>({
      {{"--filter", "*[brackets]*"}, "passed 1\nfailed 0\ncrashed 0\ntimed out 0\nskipped 0"},
      {{"--filter", "*pass*", "--exclude", "pas?"}, "passed 2\nfailed 0\ncrashed 0"},
      {{"--cases", "names"}, "passed 1\nfailed 0\ncrashed 1\ntimed out 0\nskipped 1"},
      {{"--cases", "names", "--exclude-cases", "not"}, "passed 1\nfailed 0\ncrashed 0"},
  }));
  Words command = arguments;
  command.emplace_back("--only=hipshot");
  CHECK_THAT(squeezed(conform(command).output), ContainsSubstring(counts));
}

TEST_CASE_METHOD(Conform, "conform refuses bad input before it runs a case") {
  std::ofstream(folder / "names") << "pass\nmisspelt\n";
  const auto [arguments, culprit] = GENERATE(table<Words, std::string>({
      {{"no-such-binary"}, "no-such-binary"},
      {{"/bin/true"}, "Catch2"},
      {{"--filter", "[nothing,here]"}, "'[nothing,here]'"},
      {{"--exclude", "*"}, "no case"},
      {{"--cases", "names"}, "misspelt"},
      {{"--cases", "no-such-list"}, "no-such-list"},
      {{"--junit", "no/such/folder.xml"}, "no/such/folder.xml"},
      {{"--logs", "names"}, "names"},
      {{"--jobs", "0"}, "--jobs"},
      {{"--timeout", "soon"}, "--timeout"},
      {{"--only", "cuda"}, "cuda"},
  }));
  const Completion completion = conform(arguments);
  requireExit(completion, 2);
  CHECK_THAT(completion.output, ContainsSubstring(culprit) && !ContainsSubstring("passed"));
}

TEST_CASE("XML keeps every character that it can carry, and spells out the other bytes") {
  CHECK(xmlEscaped("a\tb\né€😀") == "a\tb\né€😀");
  CHECK(xmlEscaped("]]>\r") == "]]&gt;&#13;");
  CHECK(xmlEscaped(std::string_view("\0", 1)) == R"(\x00)");
  CHECK(xmlEscaped("\xe2\x82") == R"(\xe2\x82)");                  // cut short
  CHECK(xmlEscaped("\xc0\xbc") == R"(\xc0\xbc)");                  // overlong
  CHECK(xmlEscaped("\xed\xa0\x80") == R"(\xed\xa0\x80)");          // a surrogate
  CHECK(xmlEscaped("\xef\xbf\xbf") == R"(\xef\xbf\xbf)");          // U+FFFF
  CHECK(xmlEscaped("\xf4\x90\x80\x80") == R"(\xf4\x90\x80\x80)");  // past the last
}

}  // namespace
}  // namespace hipshot::tools::test
