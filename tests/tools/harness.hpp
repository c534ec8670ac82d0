// Runs the programs under test as a user would, each test in a scratch folder of its own.

#pragma once

#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "launcher/process.hpp"

namespace hipshot::tools::test {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;
using Words = std::vector<std::string>;

inline std::string program(const char* name) { return executableFolder() / name; }

inline std::string readFile(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline long occurrences(std::string_view text, std::string_view part) {
  long count = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

// The number after "NAME=" in the emulator's stats line.
inline long statistic(const Completion& completion, const std::string& name) {
  INFO(completion.output);
  const size_t line = completion.output.find("hipshot-emulator:");
  const size_t field = completion.output.find(' ' + name + '=', line);
  REQUIRE(field != std::string::npos);
  return std::stol(completion.output.substr(field + name.size() + 2));
}

// The folder is the programs' working folder and holds their cache, which starts empty.
class Scratch {
 public:
  Scratch() {
    unsetenv("HIPSHOT_DISPATCH_FORMAT");
    std::string pattern = fs::temp_directory_path() / "hipshot-test-XXXXXX";
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    folder = pattern;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  Completion run(Words arguments, Environment environment = {}) const {
    environment.emplace("XDG_CACHE_HOME", folder / "cache");
    return runChild({std::move(arguments), std::move(environment), folder, Seconds(120)});
  }

  Completion hipshot(Words arguments, Environment environment = {}) const {
    arguments.insert(arguments.begin(), program("hipshot"));
    return run(std::move(arguments), std::move(environment));
  }

  fs::path folder;
};

inline void requireExit(const Completion& completion, int status) {
  INFO(completion.output);
  REQUIRE(completion.describe() == "exit status " + std::to_string(status));
}

}  // namespace hipshot::tools::test
