// Device memory that the program has from ROCr itself, as OpenMP's runtime does.

#include <hsa/hsa_ext_amd.h>

#include <catch2/generators/catch_generators.hpp>
#include <memory>

#include "support.hpp"

namespace {

using Words = std::vector<unsigned>;
constexpr size_t kBytes = 4096;

// On the GPU that holds `sibling`.
std::unique_ptr<void, decltype(&hsa_amd_memory_pool_free)> allocateBeside(const void* sibling) {
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  REQUIRE(hsa_amd_pointer_info(sibling, &info, nullptr, nullptr, nullptr) == HSA_STATUS_SUCCESS);
  const auto tryPool = [](hsa_amd_memory_pool_t pool, void* address) {
    const hsa_status_t status =
        hsa_amd_memory_pool_allocate(pool, kBytes, 0, static_cast<void**>(address));
    return status == HSA_STATUS_SUCCESS ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
  };
  void* address = nullptr;
  REQUIRE(hsa_amd_agent_iterate_memory_pools(
              info.agentOwner, tryPool, static_cast<void*>(&address)) == HSA_STATUS_INFO_BREAK);
  return {address, hsa_amd_memory_pool_free};
}

}  // namespace

TEST_CASE("copies and fills reach device memory of ROCr's other clients") {
  const test::DeviceArray<unsigned> own(Words{1, 2, 3, 4});
  const auto memory = allocateBeside(own.data());
  auto* borrowed = static_cast<unsigned*>(memory.get());
  const int current = GENERATE(0, 1);
  if (current != 0) test::skipOnStock("takes such memory for the current GPU's");
  test::requireGpus(current + 1);
  REQUIRE_OK(hipSetDevice(current));

  Words words = {7, 0, 0, 0};
  CHECK(hipMemcpy(borrowed, own.data(), own.bytes(), hipMemcpyDeviceToDevice) == hipSuccess);
  CHECK(hipMemcpy(borrowed + 1, words.data(), sizeof(unsigned), hipMemcpyDefault) == hipSuccess);
  CHECK(hipMemsetD32(borrowed + 2, 9, 1) == hipSuccess);
  CHECK(hipMemcpy(words.data(), borrowed, own.bytes(), hipMemcpyDeviceToHost) == hipSuccess);
  CHECK(words == Words{1, 7, 9, 4});
  if (!test::runsOnStock()) CHECK(hipMemset(borrowed, 0, kBytes + 1) == hipErrorInvalidValue);
  REQUIRE_OK(hipSetDevice(0));
}
