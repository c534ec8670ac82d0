// hipshot-probe: what the command does with a GPU, in a child process that may lose its queue.
//
//   list                    prints "ORDINAL TARGET MAY_TAKE_PM4 IDENTITY" for each GPU
//   describe                prints what `hipshot doctor` tells of ROCr and the GPUs
//   version                 prints the HIP runtime's version
//   dispatch ORDINAL        runs one, in the format that the environment selects
//   time ORDINAL            prints the GPU's time for each of kWorkloads
//   replay ORDINAL          the same for kReplays
//   guest ORDINAL HANDLES   is the other process of sharing.hpp
//   CHECK ORDINAL SECONDS   repeats one of checks.hpp

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

#include "checks.hpp"
#include "gpus.hpp"
#include "hip_calls.hpp"
#include "launcher/probing.hpp"
#include "sharing.hpp"
#include "workloads.hpp"

namespace hipshot::tools::probe {
namespace {

// The fill is a kernel. Its target is pinned, so that checking it takes no second dispatch.
int tryDispatch() {
  constexpr size_t kBytes = 256;
  constexpr unsigned char kPattern = 0xa5;
  void* memory = nullptr;
  HIP_CALL(hipHostMalloc, &memory, kBytes, hipHostMallocDefault);
  const std::span bytes(static_cast<unsigned char*>(memory), kBytes);
  std::ranges::fill(bytes, 0);
  HIP_CALL(hipMemsetAsync, memory, kPattern, kBytes, nullptr);
  // A memory fault or a lack of resources has another code, and says nothing of the format.
  const hipError_t error = hipDeviceSynchronize();
  if (error == hipErrorLaunchFailure) return kProbeDispatchFailed;
  if (error != hipSuccess) return EXIT_FAILURE;
  return std::ranges::count(bytes, kPattern) == kBytes ? EXIT_SUCCESS : EXIT_FAILURE;
}

void printVersion() {
  int version = 0;
  HIP_CALL(hipRuntimeGetVersion, &version);
  fmt::print("{}.{}.{}\n", version / 10'000'000, version / 100'000 % 100, version % 100'000);
}

int perform(const std::vector<std::string>& words) {
  const std::string task = words.empty() ? "" : words.front();
  if (words.size() > 1) HIP_CALL(hipSetDevice, std::stoi(words[1]));
  if (task == "dispatch") return tryDispatch();
  if (task == "list") {
    listGpus();
  } else if (task == "describe") {
    describeGpus();
  } else if (task == "version") {
    printVersion();
  } else if (task == "time") {
    timeWorkloads(kWorkloads);
  } else if (task == "replay") {
    timeWorkloads(kReplays);
  } else if (task == "guest" && words.size() == 3) {
    acceptInvitation(words[2]);
  } else if (words.size() == 3) {
    fmt::print("{}\n", repeatCheck(task, Seconds(std::stod(words[2]))));
  } else {
    throw std::invalid_argument("the hipshot command runs this program for itself");
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace hipshot::tools::probe

int main(int argc, char** argv) {
  int status = EXIT_FAILURE;
  try {
    status = hipshot::tools::probe::perform({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  std::fflush(stdout);
  std::_Exit(status);  // a stopped queue need not be torn down
}
