// A suite for `hipshot conform` to run: one case for each way of ending.

#include <dlfcn.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <fstream>
#include <iostream>

TEST_CASE("pass") { CHECK(getpid() > 0); }

TEST_CASE("pass, with [brackets], \"quotes\" & <more> \\ ~") { CHECK(getpid() > 0); }

TEST_CASE("-pass like an option, after a warning") {
  WARN("GPU 0 doesn't support managed memory, so defaulting to system memory");
  CHECK(getpid() > 0);
}

TEST_CASE("fail") {
  std::cout << "<raw> \x1b \xff é\n";
  CHECK(getpid() < 0);
}

TEST_CASE("fail on stock") {
  Dl_info library{};
  REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "hipGraphLaunch"), &library) != 0);
  CHECK(std::string(library.dli_fname) != HIPSHOT_STOCK_LIBRARY);
}

TEST_CASE("fail by leaving early") { _exit(0); }

TEST_CASE("fail after a flood") {
  const std::string line(1023, 'x');
  for (int count = 0; count < 8192; ++count) std::cout << line << '\n';
  FAIL("the last words");
}

TEST_CASE("crash") { std::raise(SIGSEGV); }

// Leaves a child behind, whose number goes to the file that the environment names.
TEST_CASE("hang") {
  const pid_t child = fork();
  if (const char* file = std::getenv("FIXTURE_CHILD_FILE"); file && child > 0) {
    std::ofstream(file) << child;
  }
  sleep(600);
}

TEST_CASE("skip openly") { SKIP("needs a unicorn"); }

TEST_CASE("skip with the marker") {
  CHECK(getpid() > 0);
  // In two parts, since a binary that holds the whole marker is taken for one of AMD's.
  const std::string start = "HIP_SKIP";
  std::cout << "Skipping test. Reason: no pools\n" << start << "_THIS_TEST\n";
}

TEST_CASE("skip as a success") { SUCCEED("Machine does not seem to have P2P"); }

TEST_CASE("skip with a warning") {
  CHECK(getpid() > 0);
  WARN("Skipping test as there is no peer");
}

TEST_CASE("skip without assertions") {}

TEST_CASE("skip for want of a second GPU") {
  int count = 0;
  reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "hipGetDeviceCount"))(&count);
  if (count < 2) return;
  CHECK(count == 2);
}
