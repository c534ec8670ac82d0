// The calls and the values that came after HIP 7.2.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <string>

#include "src/abi/v7/later_calls.h"
#include "support.hpp"

namespace test {
namespace {

struct LoadedLibrary {
  LoadedLibrary() {
    hipJitOption* none = nullptr;  // The type chooses among overloads.
    REQUIRE_OK(
        hipLibraryLoadFromFile(library.out(), MODULES "v5", none, nullptr, 0, nullptr, nullptr, 0));
    REQUIRE_OK(hipLibraryGetKernel(&addUp, library, "addUp"));
  }

  Owned<hipLibrary_t, hipLibraryUnload> library;
  hipKernel_t addUp = nullptr;
};

TEST_CASE_METHOD(LoadedLibrary, "a kernel tells its parameters") {
  size_t offset = 0;
  size_t size = 0;
  REQUIRE_OK(hipKernelGetParamInfo(addUp, 1, &offset, &size));
  CHECK(offset == sizeof(int*));
  CHECK(size == sizeof(int));
  CHECK(hipKernelGetParamInfo(addUp, 2, &offset, &size) == hipErrorInvalidValue);
}

TEST_CASE_METHOD(LoadedLibrary, "a kernel's attributes are its function's") {
  constexpr auto kLimit = HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  hipFunction_t function = nullptr;
  REQUIRE_OK(hipKernelGetFunction(&function, addUp));
  int value = 0;
  REQUIRE_OK(hipKernelSetAttribute(kLimit, 1024, addUp, 0));
  REQUIRE_OK(hipFuncGetAttribute(&value, kLimit, function));
  CHECK(value == 1024);
  REQUIRE_OK(
      hipKernelSetAttributeForDevice(addUp, hipFuncAttributeMaxDynamicSharedMemorySize, 2048, 0));
  REQUIRE_OK(hipKernelGetAttribute(&value, kLimit, addUp, 0));
  CHECK(value == 2048);
  CHECK(hipKernelSetAttribute(HIP_FUNC_ATTRIBUTE_NUM_REGS, 1, addUp, 0) == hipErrorInvalidValue);
  CHECK(hipKernelSetCacheConfig(addUp, hipFuncCachePreferL1, 0) == hipSuccess);
  CHECK(hipKernelGetAttribute(&value, kLimit, addUp, 99) == hipErrorInvalidDevice);
  requireGpus(2);
  CHECK(hipKernelSetAttribute(kLimit, 1024, addUp, 1) == hipErrorNotSupported);
}

TEST_CASE_METHOD(LoadedLibrary, "a library's variables are those that its kernels use") {
  void* table = nullptr;
  void* shared = nullptr;
  size_t bytes = 0;
  REQUIRE_OK(hipLibraryGetGlobal(&table, &bytes, library, "table"));
  CHECK(bytes == 3 * sizeof(int));
  CHECK(hipLibraryGetManaged(&shared, &bytes, library, "table") == hipErrorNotFound);
  REQUIRE_OK(hipLibraryGetManaged(&shared, &bytes, library, "shared"));
  REQUIRE_OK(hipMemsetD32(table, 1, 3));
  *static_cast<int*>(shared) = 40;

  const DeviceArray<int> sum;
  int* result = sum.data();
  int extra = 500;
  void* arguments[] = {static_cast<void*>(&result), &extra};
  hipFunction_t function = nullptr;
  REQUIRE_OK(hipKernelGetFunction(&function, addUp));
  REQUIRE_OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(sum.read()[0] == 543);
}

TEST_CASE_METHOD(LoadedLibrary, "a library's module lists its functions") {
  hipModule_t module = nullptr;
  REQUIRE_OK(hipLibraryGetModule(&module, library));
  unsigned count = 0;
  REQUIRE_OK(hipModuleGetFunctionCount(&count, module));
  std::vector<hipFunction_t> functions(count + 1);
  REQUIRE_OK(hipModuleEnumerateFunctions(functions.data(), 1, module));
  CHECK(functions[1] == nullptr);
  REQUIRE_OK(hipModuleEnumerateFunctions(functions.data(), count + 1, module));
  hipFunction_t function = nullptr;
  REQUIRE_OK(hipKernelGetFunction(&function, addUp));
  CHECK(std::ranges::count(functions, function) == 1);
  CHECK(std::ranges::count(functions, nullptr) == 1);
}

TEST_CASE("graphs and execs keep numbers that no other gets") {
  const Graph kept = makeGraph();
  unsigned first = 0;
  REQUIRE_OK(hipGraphGetId(kept, &first));
  std::set<unsigned> ids = {first};
  unsigned id = 0;
  for (int round = 0; round < 50; ++round) {
    const Graph graph = makeGraph();
    REQUIRE_OK(hipGraphGetId(graph, &id));
    ids.insert(id);
    REQUIRE_OK(hipGraphExecGetId(instantiate(graph), &id));
    ids.insert(id);
  }
  CHECK(ids.size() == 101);
  REQUIRE_OK(hipGraphGetId(kept, &id));
  CHECK(id == first);
}

TEST_CASE("a node's number counts within its graph") {
  const Graph graph = makeGraph();
  REQUIRE_OK(hipGraphDestroyNode(addEmpty(graph)));
  hipGraphNode_t node = addEmpty(graph);
  unsigned graphId = 0;
  unsigned localId = 0;
  unsigned long long toolsId = 0;
  REQUIRE_OK(hipGraphNodeGetToolsId(node, &toolsId));
  REQUIRE_OK(hipGraphNodeGetLocalId(node, &localId));
  REQUIRE_OK(hipGraphGetId(graph, &graphId));
  CHECK(localId == 1);
  CHECK(toolsId == (uint64_t{graphId} << 32 | 1));
}

TEST_CASE("a location names its GPU's pools") {
  constexpr auto kPinned = hipMemAllocationTypePinned;
  hipMemLocation gpu = {hipMemLocationTypeDevice, 0};
  const hipMemPoolProps properties = {.allocType = kPinned, .location = gpu};
  Owned<hipMemPool_t, hipMemPoolDestroy> made;
  REQUIRE_OK(hipMemPoolCreate(made.out(), &properties));
  hipMemPool_t byDefault = nullptr;
  hipMemPool_t pool = nullptr;
  REQUIRE_OK(hipDeviceGetDefaultMemPool(&byDefault, 0));
  REQUIRE_OK(hipMemSetMemPool(&gpu, kPinned, made));
  REQUIRE_OK(hipMemGetMemPool(&pool, &gpu, kPinned));
  CHECK(pool == made.get());
  REQUIRE_OK(hipMemGetDefaultMemPool(&pool, &gpu, kPinned));
  CHECK(pool == byDefault);
  hipMemLocation host = {hipMemLocationTypeHost, 0};
  CHECK(hipMemGetDefaultMemPool(&pool, &host, kPinned) == hipErrorNotSupported);
}

TEST_CASE("each range of a batch is prefetched to its own location") {
  constexpr size_t kPage = 4096;
  Owned<void*, hipFree> managed;
  REQUIRE_OK(hipMallocManaged(managed.out(), 3 * kPage));
  char* base = static_cast<char*>(managed.get());
  void* ranges[] = {base, base + kPage, base + 2 * kPage};
  size_t sizes[] = {kPage, kPage, kPage};
  hipMemLocation locations[] = {{hipMemLocationTypeDevice, 0}, {hipMemLocationTypeHost, 0}};
  size_t starts[] = {0, 2};
  REQUIRE_OK(hipMemPrefetchBatchAsync(ranges, sizes, 3, locations, starts, 2, 0, nullptr));
  REQUIRE_OK(hipStreamSynchronize(nullptr));
  std::vector<int> reached;
  for (void* range : ranges) {
    REQUIRE_OK(hipMemRangeGetAttribute(&reached.emplace_back(), sizeof(int),
                                       hipMemRangeAttributeLastPrefetchLocation, range, kPage));
  }
  CHECK(reached == std::vector{0, 0, hipCpuDeviceId});
  starts[1] = 3;
  CHECK(hipMemPrefetchBatchAsync(ranges, sizes, 3, locations, starts, 2, 0, nullptr) ==
        hipErrorInvalidValue);
}

TEST_CASE("a GPU is given its flags without being selected") {
  requireGpus(2);
  REQUIRE_OK(hipInitDevice(1, hipDeviceScheduleYield, 1));
  REQUIRE_OK(hipInitDevice(1, hipDeviceScheduleBlockingSync, 0));
  int current = -1;
  REQUIRE_OK(hipGetDevice(&current));
  CHECK(current == 0);
  unsigned flags = 0;
  REQUIRE_OK(hipSetDevice(1));
  REQUIRE_OK(hipGetDeviceFlags(&flags));
  REQUIRE_OK(hipSetDevice(0));
  CHECK(flags == hipDeviceScheduleYield);
}

TEST_CASE("a launch takes the later hints, but no real cluster") {
  const DeviceArray<unsigned> value;
  const auto launchWith = [&](int id, std::array<unsigned, 3> words) {
    hipLaunchAttribute attribute{};
    std::memcpy(&attribute.id, &id, sizeof id);
    std::memcpy(&attribute.val, words.data(), sizeof words);
    const hipLaunchConfig_t config = {dim3(1), dim3(1), 0, nullptr, &attribute, 1};
    return hipLaunchKernelEx(&config, appendDigit, value.data(), 1);
  };
  for (const int hint : {0, 5, 1024}) REQUIRE_OK(launchWith(hint, {}));
  REQUIRE_OK(launchWith(4, {1, 1, 1}));
  CHECK(launchWith(4, {2, 1, 1}) == hipErrorNotSupported);
  CHECK(hipGetErrorName(launchWith(4, {1, 0, 1})) == std::string("hipErrorInvalidClusterSize"));
  CHECK(value.read()[0] == withDigit(withDigit(withDigit(1, 1), 1), 1));
}

TEST_CASE("the later attributes have answers") {
  const auto valueOf = [](int attribute) {
    int value = -1;
    REQUIRE_OK(hipDeviceGetAttribute(&value, static_cast<hipDeviceAttribute_t>(attribute), 0));
    return value;
  };
  for (const int absent : {95, 96, 98, 99, 10021, 10022}) CHECK(valueOf(absent) == 0);
  const DeviceArray<char> memory(4 << 20);
  int file = -1;
  const bool exports =
      hipMemGetHandleForAddressRange(&file, memory.data(), 4096, hipMemRangeHandleTypeDmaBufFd,
                                     0) == hipSuccess;
  close(file);
  for (const int dmaBuf : {93, 94, 97}) CHECK(valueOf(dmaBuf) == static_cast<int>(exports));
}

TEST_CASE("the per-thread lookup prefers the per-thread forms") {
  void* address = nullptr;
  REQUIRE_OK(hipGetProcAddress("hipMemset", &address, HIP_VERSION, 2, nullptr));
  CHECK(address == dlsym(RTLD_DEFAULT, "hipMemset_spt"));
  REQUIRE_OK(hipGetProcAddress_spt("hipMemcpy", &address, HIP_VERSION, 0, nullptr));
  CHECK(address == dlsym(RTLD_DEFAULT, "hipMemcpy_spt"));
  REQUIRE_OK(hipGetProcAddress_spt("hipMemcpy", &address, HIP_VERSION, 1, nullptr));
  CHECK(address == dlsym(RTLD_DEFAULT, "hipMemcpy"));
}

TEST_CASE("a later call that is not implemented binds, and says that it is not supported") {
  auto* create =
      reinterpret_cast<hipError_t (*)()>(dlvsym(RTLD_DEFAULT, "hipGreenCtxCreate", "hip_7.14"));
  REQUIRE(create != nullptr);
  CHECK(create() == hipErrorNotSupported);
  CHECK(hipGetLastError() == hipErrorNotSupported);
}

}  // namespace
}  // namespace test
