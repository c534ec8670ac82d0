// What kernels say, and what the emulator says of them. A fault ends its process.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdio>
#include <string>

namespace {

using Catch::Matchers::ContainsSubstring;

std::string outputOf(const std::string& kernel, bool succeeds = false) {
  setenv("PROGRAM", FAULTING_PROGRAM, 1);
  FILE* child = popen(("ulimit -c 0; exec \"$PROGRAM\" " + kernel + " 2>&1").c_str(), "r");
  REQUIRE(child != nullptr);
  std::string output;
  for (int byte = 0; (byte = std::fgetc(child)) != EOF;) output += static_cast<char>(byte);
  CHECK((pclose(child) == 0) == succeeds);
  return output;
}

}  // namespace

TEST_CASE("an instruction that cannot be executed is reported") {
  CHECK_THAT(outputOf("unimplemented"),
             ContainsSubstring(
                 "kernel unimplemented at offset 0x8: unimplemented instruction 's_ttracedata'"));
  CHECK_THAT(outputOf("invalid"),
             ContainsSubstring("kernel invalid at offset 0x4: invalid instruction 0xffffffff"));
}

TEST_CASE("a wild address is reported") {
  CHECK_THAT(outputOf("wild"),
             ContainsSubstring("kernel wild at offset 0xc: write to 0x10, which is not mapped"));
  CHECK_THAT(outputOf("pastLds"), ContainsSubstring("kernel pastLds at offset 0x4: read of ") &&
                                      ContainsSubstring("past the end of the workgroup's LDS"));
}

TEST_CASE("a failed assertion prints its condition and traps") {
  CHECK_THAT(outputOf("failAssertion"), ContainsSubstring("threadIdx.x != 1") &&
                                            ContainsSubstring("kernel failAssertion at offset") &&
                                            ContainsSubstring("trap 2"));
}

TEST_CASE("printf reaches the host") {
  CHECK(outputOf("print", true) == "item 0 of two: 0.00\nitem 1 of two: 0.25\n");
}
