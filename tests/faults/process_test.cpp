// Faults, logging, exit, fork and dlclose: what only a whole process can show.

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "harness.hpp"

namespace hipshot::tools::test {
namespace {

// The library's lines, and the program's.
struct Output {
  Words log;
  Words printed;
};

Output outputOf(const Words& command, const Environment& environment = {}, int status = 0,
                const std::string& gpu = "gpus=2") {
  Words arguments = {"run", "--emulate=" + gpu, "--"};
  arguments.insert(arguments.end(), command.begin(), command.end());
  unsetenv("HIPSHOT_LOG");
  const Completion completion = Scratch().hipshot(arguments, environment);
  requireExit(completion, status);
  Output output;
  std::istringstream lines(completion.output);
  constexpr std::string_view kPrefix = "hipshot: ";
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kPrefix)) {
      output.log.push_back(line.substr(kPrefix.size()));
    } else if (!line.starts_with("hipshot-emulator: ")) {
      output.printed.push_back(line);
    }
  }
  return output;
}

Words scenario(const char* name) { return {program("fault_scenarios"), name}; }

TEST_CASE("a fault names its kernel once, and every wait returns it") {
  const auto [name, code, cause] = GENERATE(table<const char*, std::string, std::string>({
      {"trap", "hipErrorLaunchFailure", "a trap or failed assertion in kernel trap(int*)"},
      {"trap-in-graph", "hipErrorLaunchFailure", "a trap or failed assertion in kernel trap(int*)"},
      {"illegal", "hipErrorLaunchFailure", "an illegal instruction in kernel illegal(int*)"},
      {"store", "hipErrorIllegalAddress",
       "a memory access fault at 0x10 in kernel void store<16>(int*)"},
      {"store-in-graph", "hipErrorIllegalAddress",
       "a memory access fault at 0x10 in kernel void store<16>(int*)"},
  }));
  const char* format = GENERATE("base", "4");
  CAPTURE(name, format);
  Output output = outputOf(scenario(name), {{"HIPSHOT_DISPATCH_FORMAT", format}});
  CHECK(output.log == Words{"GPU 0: " + cause + ", or else in kernel count(int*)"});
  CHECK(std::erase(output.printed, "1 kernel ran") == 1);
  CHECK(output.printed.size() == 8);
  for (const std::string& line : output.printed) {
    CHECK_THAT(line, Catch::Matchers::EndsWith(code));
  }
}

TEST_CASE("the next kernel is not blamed alone where the GPU has overwritten the packet") {
  const Words log = outputOf(scenario("trap"), {}, 0, "strict,seed=1").log;
  REQUIRE(log.size() == 1);
  CHECK_THAT(log[0], ContainsSubstring("kernel trap(int*)") || ContainsSubstring("packet is gone"));
}

TEST_CASE("a rejected packet names its kernel") {
  const Output output =
      outputOf(scenario("launch"), {{"HIPSHOT_DISPATCH_FORMAT", "4"}}, 0, "gfx90a");
  CHECK(output.log == Words{"GPU 0: a packet format that the GPU does not take (see "
                            "HIPSHOT_DISPATCH_FORMAT) in kernel count(int*)"});
  CHECK(output.printed == Words{"hipDeviceSynchronize: hipErrorLaunchFailure"});
}

TEST_CASE("each mistake gets one line, up to a hundred") {
  const Output output = outputOf(scenario("mistakes"));
  REQUIRE(output.log.size() == 101);
  CHECK(output.log[0] == "hipStreamSynchronize: no stream has that handle");
  CHECK_THAT(output.log[1], Catch::Matchers::StartsWith("hipFree: "));
  CHECK_THAT(output.log[2], Catch::Matchers::StartsWith("hipModuleLoad: not??_code "));
  CHECK_THAT(output.log.back(), ContainsSubstring("HIPSHOT_LOG=errors"));
  CHECK(output.printed.empty());
  CHECK(outputOf(scenario("mistakes"), {{"HIPSHOT_LOG", "errors"}}).log.size() == 600);
  CHECK(outputOf(scenario("mistakes"), {{"HIPSHOT_LOG", "off"}}).log.empty());
}

TEST_CASE("probes are no mistakes") {
  const Output output = outputOf(scenario("probes"));
  CHECK(output.log.empty());
  CHECK(output.printed == Words{"hipHostGetDevicePointer: hipErrorInvalidValue",
                                "hipMemGetAddressRange: hipErrorNotFound",
                                "hipDeviceEnablePeerAccess: hipErrorPeerAccessAlreadyEnabled",
                                "hipGraphExecUpdate: hipErrorGraphExecUpdateFailure",
                                "hipStreamQuery: hipErrorNotReady"});
}

TEST_CASE("a correct program prints nothing, unless it is asked for the reasons") {
  CHECK(outputOf(scenario("handled-failures")).log.empty());
  const Words log = outputOf(scenario("handled-failures"), {{"HIPSHOT_LOG", "errors"}}).log;
  CHECK(log.size() == 12);
  CHECK(std::ranges::count(log, "hipProfilerStart: the call is not supported") == 1);
}

TEST_CASE("exit finishes the work in flight") {
  const Output output = outputOf(scenario("exit"));
  CHECK(output.log.empty());
  CHECK(output.printed == Words{"40000 kernels ran"});
}

TEST_CASE("a host function cannot hang by waiting for itself") {
  CHECK(outputOf(scenario("exit-in-host-function"), {}, 7).printed.empty());
  const Output output = outputOf(scenario("wait-in-host-function"));
  CHECK(output.log.size() == 2);
  CHECK(output.printed == Words{"its stream: hipErrorIllegalState",
                                "the device: hipErrorIllegalState", "afterwards: hipSuccess"});
}

TEST_CASE("a static destructor can load code, capture and launch") {
  const Output output = outputOf(scenario("static-destructor"));
  CHECK(output.log.empty());
  CHECK(output.printed == Words{"at exit: hipSuccess", "2 kernels ran"});
}

TEST_CASE("a child that is forked before the first call has the GPU to itself") {
  CHECK(outputOf(scenario("fork-first")).printed == Words{"hipDeviceSynchronize: hipSuccess",
                                                          "the child's status is 0",
                                                          "hipDeviceSynchronize: hipSuccess"});
}

TEST_CASE("a child that is forked later is refused, and leaves the parent's work alone") {
  const Output output = outputOf(scenario("fork-later"));
  REQUIRE_FALSE(output.log.empty());
  CHECK_THAT(output.log[0], ContainsSubstring("hipMalloc: this process was forked"));
  CHECK(output.printed == Words{"the child's hipMalloc: hipErrorNotInitialized",
                                "the child's launch: hipErrorNotInitialized",
                                "the child's status is 0", "the child's status is 0",
                                "40001 kernels ran"});
}

TEST_CASE("closing the runtime's only user finishes its work, and it can be opened again") {
  const Output output = outputOf({program("fault_loader"), PLUGIN});
  CHECK(output.log.empty());
  CHECK(output.printed == Words{"20000 kernels ran", "20000 kernels ran"});
}

}  // namespace
}  // namespace hipshot::tools::test
