// Where a graph's arguments lie, and when they are flushed.

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "chain.hpp"

using namespace test;

namespace {

__global__ void reportArguments(const void** where) {
#ifdef __HIP_DEVICE_COMPILE__
  *where = (const void*)__builtin_amdgcn_kernarg_segment_ptr();  // between address spaces
#else
  static_cast<void>(where);
#endif
}

template <class T>
T infoOf(hsa_agent_t agent, int attribute) {
  T value{};
  REQUIRE(hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(attribute), &value) ==
          HSA_STATUS_SUCCESS);
  return value;
}

hsa_agent_t ownerOf(const void* address) {
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  REQUIRE(hsa_amd_pointer_info(address, &info, nullptr, nullptr, nullptr) == HSA_STATUS_SUCCESS);
  return info.agentOwner;
}

bool hasLargeBar() {
  int answer = 0;
  REQUIRE_OK(hipDeviceGetAttribute(&answer, hipDeviceAttributeIsLargeBar, 0));
  return answer != 0;
}

}  // namespace

TEST_CASE("a graph's arguments are in device memory where the BAR allows it") {
  const DeviceArray<const void*> where;
  const Graph graph = makeGraph();
  addKernel(graph, {}, reportArguments, where.data());
  const Exec exec = instantiate(graph);
  launchAndWait(exec);
  CHECK(infoOf<hsa_device_type_t>(ownerOf(where.read()[0]), HSA_AGENT_INFO_DEVICE) ==
        (hasLargeBar() ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU));
}

// It needs a process and GPUs of its own.
TEST_CASE("starting HIP takes no memory from a GPU, which others may have filled", "[.fresh]") {
  size_t free = 0;
  size_t total = 0;
  REQUIRE_OK(hipMemGetInfo(&free, &total));
  CHECK(free == total);
}

TEST_CASE("arguments are flushed by the launch that follows an edit, and by no other call") {
  skipOnStock("flushes at each edit, and by reading back alone");
  if (!hasLargeBar()) SKIP("the arguments are in host memory");
  countDuring([] {});  // Only the emulator's flush register keeps what is written to it.
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  const std::vector nodes = addChain(graph, value.data(), 3);
  const Exec exec = instantiate(graph);
  volatile uint32_t* flush =
      infoOf<hsa_amd_hdp_flush_t>(ownerOf(value.data()), HSA_AMD_AGENT_INFO_HDP_FLUSH)
          .HDP_MEM_FLUSH_CNTL;
  const auto flushes = [flush](auto action) {
    *flush = 0;
    action();
    return *flush != 0;
  };

  CHECK_FALSE(flushes([&] { launchAndWait(exec); }));
  CHECK_FALSE(flushes([&] {
    const KernelParams<unsigned*, unsigned> launch(appendDigit, value.data(), 7);
    for (hipGraphNode_t node : nodes) {
      REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, node, &launch.params));
    }
  }));
  CHECK(flushes([&] { launchAndWait(exec); }));
  CHECK_FALSE(flushes([&] { launchAndWait(exec); }));
}
