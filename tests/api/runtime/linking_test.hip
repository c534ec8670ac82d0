#include <hip/hiprtc.h>

#include <array>
#include <string>

#include "support.hpp"

namespace {

using Link = test::Owned<hipLinkState_t, hipLinkDestroy>;

Link makeLink() {
  Link link;
  REQUIRE_OK(hipLinkCreate(0, nullptr, nullptr, link.out()));
  return link;
}

std::string bitcodeOf(const char* source) {
  hiprtcProgram program = nullptr;
  REQUIRE(hiprtcCreateProgram(&program, source, "part.hip", 0, nullptr, nullptr) == HIPRTC_SUCCESS);
  const char* option = "-fgpu-rdc";
  REQUIRE(hiprtcCompileProgram(program, 1, &option) == HIPRTC_SUCCESS);
  size_t bytes = 0;
  REQUIRE(hiprtcGetBitcodeSize(program, &bytes) == HIPRTC_SUCCESS);
  std::string bitcode(bytes, '\0');
  REQUIRE(hiprtcGetBitcode(program, bitcode.data()) == HIPRTC_SUCCESS);
  REQUIRE(hiprtcDestroyProgram(&program) == HIPRTC_SUCCESS);
  return bitcode;
}

hipError_t add(hipLinkState_t link, hipJitInputType type, std::string image, const char* name) {
  return hipLinkAddData(link, type, image.data(), image.size(), name, 0, nullptr, nullptr);
}

}  // namespace

TEST_CASE("two pieces of bitcode link into a module that runs") {
  const Link link = makeLink();
  REQUIRE_OK(add(link, hipJitInputLLVMBitcode, bitcodeOf("__device__ int answer() { return 42; }"),
                 "callee"));
  REQUIRE_OK(add(link, hipJitInputLLVMBitcode,
                 bitcodeOf("__device__ int answer();"
                           "extern \"C\" __global__ void store(int* to) { *to = answer(); }"),
                 "caller"));
  void* image = nullptr;
  size_t bytes = 0;
  REQUIRE_OK(hipLinkComplete(link, &image, &bytes));

  test::Owned<hipModule_t, hipModuleUnload> module;
  REQUIRE_OK(hipModuleLoadData(module.out(), image));
  hipFunction_t store = nullptr;
  REQUIRE_OK(hipModuleGetFunction(&store, module, "store"));
  const test::DeviceArray<int> result;
  int* to = result.data();
  std::array<void*, 1> arguments = {static_cast<void*>(&to)};
  REQUIRE_OK(hipModuleLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments.data(), nullptr));
  CHECK(result.read() == std::vector{42});
}

TEST_CASE("a link refuses what is not its input, and its handle dies with it") {
  hipLinkState_t link = makeLink().release();
  CHECK(add(link, hipJitInputPtx, "ptx", "a") == hipErrorInvalidValue);
  CHECK(add(link, hipJitInputSpirv, "", "b") == hipErrorInvalidImage);
  CHECK(hipLinkAddFile(link, hipJitInputLLVMBitcode, "/no/such/file", 0, nullptr, nullptr) ==
        hipErrorInvalidConfiguration);
  REQUIRE_OK(hipLinkDestroy(link));
  CHECK(add(link, hipJitInputLLVMBitcode, "BC", "c") == hipErrorInvalidHandle);
  CHECK(hipLinkDestroy(link) == hipErrorInvalidValue);
}
