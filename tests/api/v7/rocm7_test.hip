// The calls and the behaviour that ROCm 7 has and ROCm 6 lacks.

#include <dlfcn.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <set>
#include <thread>

#include "../runtime/own_symbol.hpp"
#include "support.hpp"

namespace test {
namespace {

using Words = std::vector<unsigned>;
using Library = Owned<hipLibrary_t, hipLibraryUnload>;

hipMemcpy3DOperand operandAt(void* pointer, size_t rowLength = 0) {
  return {hipMemcpyOperandTypePointer, {.ptr = {pointer, rowLength}}};
}

TEST_CASE("the library is ROCm 7's, and the only runtime in the process") {
  int version = 0;
  REQUIRE_OK(hipRuntimeGetVersion(&version));
  CHECK(version / 100'000 == 702);
  CHECK(dlopen("libamdhip64.so.7", RTLD_NOLOAD | RTLD_LAZY) != nullptr);
  CHECK(dlopen("libamdhip64.so.6", RTLD_NOLOAD | RTLD_LAZY) == nullptr);
  CHECK(dlsym(RTLD_DEFAULT, "hiprtcCreateProgram") == nullptr);
  CHECK(dlvsym(RTLD_DEFAULT, "hipDrvLaunchKernelEx", "hip_6.5") != nullptr);
}

TEST_CASE("the last error outlives later calls, until it is read") {
  const Stream stream = makeStream();
  const Gate gate(stream);
  CHECK(hipSetDevice(-1) == hipErrorInvalidDevice);
  CHECK(hipStreamQuery(stream) == hipErrorNotReady);
  CHECK(hipExtGetLastError() == hipErrorNotReady);
  REQUIRE_OK(hipSetDevice(0));
  CHECK(hipExtGetLastError() == hipSuccess);
  CHECK(hipPeekAtLastError() == hipErrorInvalidDevice);
  CHECK(hipGetLastError() == hipErrorInvalidDevice);
  CHECK(hipGetLastError() == hipSuccess);
}

TEST_CASE("null can be freed in order, and described") {
  CHECK(hipFreeAsync(nullptr, nullptr) == hipSuccess);
  hipPointerAttribute_t attributes{.type = hipMemoryTypeDevice};
  REQUIRE_OK(hipPointerGetAttributes(&attributes, nullptr));
  CHECK(attributes.type == hipMemoryTypeUnregistered);
}

TEST_CASE("host memory can be uncached") {
  using Pinned = Owned<void*, hipHostFree>;
  Pinned allocated;
  REQUIRE_OK(hipHostAlloc(allocated.out(), sizeof(unsigned), hipHostAllocUncached));
  Words registered(1);
  REQUIRE_OK(hipHostRegister(registered.data(), sizeof(unsigned), hipExtHostRegisterUncached));
  REQUIRE_OK(hipMemsetD32(allocated, 7, 1));
  REQUIRE_OK(hipMemcpy(registered.data(), allocated, sizeof(unsigned), hipMemcpyDefault));
  CHECK(registered[0] == 7);
  REQUIRE_OK(hipHostUnregister(registered.data()));

  Pinned refused;
  CHECK(hipHostMalloc(refused.out(), 1, hipHostMallocUncached | hipHostMallocNonCoherent) ==
        hipErrorInvalidValue);
}

TEST_CASE("captures forbid more calls") {
  const Stream stream = makeStream();
  const DeviceArray<int> words(2);
  void* managed = nullptr;
  hipMemPool_t pool = nullptr;
  const hipMemPoolProps properties = {.allocType = hipMemAllocationTypePinned,
                                      .location = {hipMemLocationTypeDevice, 0}};
  const std::function<hipError_t()> calls[] = {
      [&] { return hipMallocManaged(&managed, 4); },
      [&] { return hipMemAdvise(words.data(), 4, hipMemAdviseSetReadMostly, 0); },
      [&] { return hipMemPoolCreate(&pool, &properties); },
      [&] { return hipDeviceSetCacheConfig(hipFuncCachePreferL1); },
      [&] { return hipDeviceSetSharedMemConfig(hipSharedMemBankSizeDefault); },
      [&] {
        return hipMemcpyWithStream(words.data(), words.data() + 1, 4, hipMemcpyDefault, stream);
      }};
  for (const auto& call : calls) {
    CAPTURE(&call - calls);
    REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK(call() == hipErrorStreamCaptureUnsupported);
    Graph graph;
    const hipError_t ended = hipStreamEndCapture(stream, graph.out());
    // Stock lets the capture outlive some of them.
    if (!runsOnStock()) CHECK(ended == hipErrorStreamCaptureInvalidated);
  }
}

TEST_CASE("a launch with attributes runs, and is captured with them") {
  const Stream stream = makeStream();
  const DeviceArray<unsigned> value;
  hipLaunchAttribute attribute{.id = hipLaunchAttributeCooperative};
  attribute.val.cooperative = 1;
  hipLaunchConfig_t config = {dim3(1), dim3(1), 0, stream};
  REQUIRE_OK(hipLaunchKernelEx(&config, appendDigit, value.data(), 1));

  config.attrs = &attribute;
  config.numAttrs = 1;
  Graph graph;
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  REQUIRE_OK(hipLaunchKernelEx(&config, appendDigit, value.data(), 2));
  REQUIRE_OK(hipStreamEndCapture(stream, graph.out()));
  hipGraphNode_t node = nullptr;
  size_t count = 1;
  REQUIRE_OK(hipGraphGetNodes(graph, &node, &count));
  hipKernelNodeAttrValue kept{};
  REQUIRE_OK(hipGraphKernelNodeGetAttribute(node, hipKernelNodeAttributeCooperative, &kept));
  REQUIRE_OK(hipStreamSynchronize(stream));
  launchAndWait(instantiate(graph));
  CHECK(value.read() == Words{withDigit(1, 2)});

  attribute.id = hipLaunchAttributeMax;
  CHECK(hipLaunchKernelEx(&config, appendDigit, value.data(), 3) == hipErrorInvalidConfiguration);
  skipOnStock("does not report that the node is cooperative");
  CHECK(kept.cooperative == 1);
}

TEST_CASE("a library's kernels can be counted, found and launched") {
  Library library;
  hipJitOption* none = nullptr;  // The type chooses among overloads.
  std::ifstream file(MODULES "v5");
  const std::string image(std::istreambuf_iterator<char>(file), {});  // Stock reads it later.
  SECTION("from a file") {
    REQUIRE_OK(hipLibraryLoadFromFile(library.out(), MODULES "v5", none, {}, 0, {}, {}, 0));
  }
  SECTION("from memory") {
    REQUIRE_OK(hipLibraryLoadData(library.out(), image.data(), none, {}, 0, {}, {}, 0));
  }
  unsigned count = 0;
  REQUIRE_OK(hipLibraryGetKernelCount(&count, library));
  std::ifstream source(MODULE_SOURCE);
  unsigned kernels = 0;
  for (std::string word; source >> word;) kernels += word == "__global__";
  CHECK(count == kernels);
  hipKernel_t kernel = nullptr;
  CHECK(hipLibraryGetKernel(&kernel, library, "absent") == hipErrorNotFound);
  REQUIRE_OK(hipLibraryGetKernel(&kernel, library, "addUp"));

  std::vector<hipKernel_t> all(count);
  REQUIRE_OK(hipLibraryEnumerateKernels(all.data(), count, library));
  std::set<std::string> names;
  for (hipKernel_t each : all) {
    const char* name = nullptr;
    hipLibrary_t owner = nullptr;
    REQUIRE_OK(hipKernelGetName(&name, each));
    REQUIRE_OK(hipKernelGetLibrary(&owner, each));
    CHECK(owner == library.get());
    names.insert(name);
  }
  CHECK(names.size() == count);
  CHECK(names.contains("addUp"));

  skipOnStock("faults on a library's managed variable");
  const DeviceArray<int> sum;
  int* result = sum.data();
  int extra = 100;
  void* arguments[] = {static_cast<void*>(&result), &extra};
  auto* function = reinterpret_cast<hipFunction_t>(kernel);
  HIP_LAUNCH_CONFIG config = {1, 1, 1, 1, 1, 1};
  REQUIRE_OK(hipDrvLaunchKernelEx(&config, function, arguments, nullptr));
  CHECK(sum.read()[0] == 165);
  config.blockDimX = 2048;
  CHECK(hipDrvLaunchKernelEx(&config, function, arguments, nullptr) ==
        hipErrorInvalidConfiguration);
}

TEST_CASE("rows are filled with elements of each size") {
  const DeviceArray<unsigned> words(9);
  REQUIRE_OK(hipMemsetD2D32(words.data(), 12, 0x01020304, 1, 3));
  REQUIRE_OK(hipMemsetD2D16Async(words.data() + 1, 12, 0x0506, 3, 2, nullptr));
  REQUIRE_OK(hipMemsetD2D8(words.data() + 7, 4, 7, 1, 2));
  CHECK(words.read() ==
        Words{0x01020304, 0x05060506, 0x0506, 0x01020304, 0x05060506, 0x0506, 0x01020304, 7, 7});
  skipOnStock("fills past the end");
  CHECK(hipMemsetD2D32(words.data(), 12, 0, 1, 4) == hipErrorInvalidValue);
}

TEST_CASE("a batch of copies runs whole or not at all") {
  skipOnStock("refuses a batch with attributes");
  const Stream stream = makeStream();
  const DeviceArray<unsigned> words(3);
  Words host = {1, 2, 3};
  void* to[] = {words.data() + 2, words.data()};
  void* from[] = {host.data(), host.data() + 1};
  size_t sizes[] = {4, 16};
  hipMemcpyAttributes attributes = {hipMemcpySrcAccessOrderDuringApiCall};
  size_t start = 0;
  size_t failed = 0;
  const auto copy = [&] {
    return hipMemcpyBatchAsync(to, from, sizes, 2, &attributes, &start, 1, &failed, stream);
  };
  CHECK(copy() == hipErrorInvalidValue);
  CHECK(failed == 1);
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(words.read() == Words{0, 0, 0});

  sizes[1] = 8;
  REQUIRE_OK(copy());
  CHECK(failed == SIZE_MAX);
  CHECK(words.read() == Words{2, 3, 1});
}

TEST_CASE("a batch of boxes counts the elements of its arrays") {
  skipOnStock("crashes");
  Owned<hipArray_t, hipFreeArray> array;
  const hipChannelFormatDesc channels = hipCreateChannelDesc<unsigned>();
  REQUIRE_OK(hipMallocArray(array.out(), &channels, 3, 2));
  Words host = {1, 2, 3, 4, 5, 6};
  const DeviceArray<unsigned> words(6);
  const auto arrayAt = [&](size_t x) {
    return hipMemcpy3DOperand{hipMemcpyOperandTypeArray, {.array = {array, {x}}}};
  };
  hipMemcpy3DBatchOp boxes[] = {
      {operandAt(host.data()), arrayAt(0), {3, 2, 1}, hipMemcpySrcAccessOrderStream},
      {arrayAt(1), operandAt(words.data(), 3), {2, 2, 1}, hipMemcpySrcAccessOrderStream}};
  REQUIRE_OK(hipMemcpy3DBatchAsync(2, boxes, nullptr, 0, nullptr));
  CHECK(words.read() == Words{2, 3, 0, 5, 6, 0});
}

TEST_CASE("a box is copied between GPUs") {
  requireGpus(2);
  REQUIRE_OK(hipSetDevice(1));
  const DeviceArray<unsigned> from(Words{1, 2, 3, 4});
  REQUIRE_OK(hipSetDevice(0));
  const DeviceArray<unsigned> to(2);
  hipMemcpy3DPeerParms box = {.srcPos = {4},
                              .srcPtr = {from.data(), 8, 8, 2},
                              .srcDevice = 1,
                              .dstPtr = {to.data(), 4, 4, 2},
                              .extent = {4, 2, 1}};
  REQUIRE_OK(hipMemcpy3DPeer(&box));
  CHECK(to.read() == Words{2, 4});
  box.srcDevice = 99;
  CHECK(hipMemcpy3DPeerAsync(&box, nullptr) == hipErrorInvalidDevice);
}

TEST_CASE("hints take locations") {
  Owned<void*, hipFree> managed;
  REQUIRE_OK(hipMallocManaged(managed.out(), 4096));
  CHECK(hipMemAdvise_v2(managed, 4096, hipMemAdviseSetPreferredLocation,
                        {hipMemLocationTypeHost}) == hipSuccess);
  CHECK(hipMemPrefetchAsync_v2(managed, 4096, {hipMemLocationTypeDevice, 0}, 0) == hipSuccess);
  CHECK(hipMemPrefetchAsync_v2(managed, 4096, {hipMemLocationTypeDevice, -1}, 0) ==
        hipErrorInvalidDevice);
}

TEST_CASE("device memory is exported as a file, from any range within its allocation") {
  const DeviceArray<char> memory(4 << 20);
  int file = -1;
  const auto exportFrom = [&](size_t offset) {
    return hipMemGetHandleForAddressRange(&file, memory.data() + offset, 4096,
                                          hipMemRangeHandleTypeDmaBufFd, 0);
  };
  REQUIRE_OK(exportFrom(0));
  CHECK(close(file) == 0);
  REQUIRE_OK(exportFrom(4096));
  CHECK(close(file) == 0);
}

TEST_CASE("streams have lasting numbers, and attributes") {
  const auto idOf = [](hipStream_t stream) {
    unsigned long long id = 0;
    REQUIRE_OK(hipStreamGetId(stream, &id));
    return id;
  };
  const std::set ids = {idOf(makeStream()), idOf(makeStream()), idOf(nullptr),
                        idOf(hipStreamLegacy), idOf(hipStreamPerThread)};
  CHECK(ids.size() == 4);

  const Stream stream = makeStream();
  constexpr hipLaunchAttributeID kPolicy = hipLaunchAttributeSynchronizationPolicy;
  hipLaunchAttributeValue value{};
  REQUIRE_OK(hipStreamGetAttribute(stream, kPolicy, &value));
  CHECK(value.syncPolicy == hipSyncPolicyAuto);
  const hipLaunchAttributeValue yielding = {.syncPolicy = hipSyncPolicyYield};
  REQUIRE_OK(hipStreamSetAttribute(stream, kPolicy, &yielding));
  const Stream copy = makeStream();
  REQUIRE_OK(hipStreamCopyAttributes(copy, stream));
  REQUIRE_OK(hipStreamGetAttribute(copy, kPolicy, &value));
  CHECK(value.syncPolicy == hipSyncPolicyYield);
}

TEST_CASE("the shared memory that is available to some blocks is the most with which they fit") {
  skipOnStock("rounds shared memory to its granule in one call, and not in the other");
  const auto* kernel = reinterpret_cast<const void*>(appendDigit);
  for (const int blocks : {1, 3, 7}) {
    CAPTURE(blocks);
    size_t bytes = 0;
    int fitting = 0;
    REQUIRE_OK(hipOccupancyAvailableDynamicSMemPerBlock(&bytes, kernel, blocks, 64));
    REQUIRE_OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, kernel, 64, bytes));
    CHECK(fitting >= blocks);
    REQUIRE_OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&fitting, kernel, 64, bytes + 1));
    CHECK(fitting < blocks);
  }
}

TEST_CASE("a list of valid GPUs serves a thread that has chosen none") {
  requireGpus(2);
  int list[] = {1, 0};
  int unchosen = -1;
  int chosen = -1;
  std::thread([&] {
    std::ignore = hipSetValidDevices(list, 2);
    std::ignore = hipGetDevice(&unchosen);
    std::ignore = hipSetDevice(0);
    std::ignore = hipSetValidDevices(list, 2);
    std::ignore = hipGetDevice(&chosen);
  }).join();
  CHECK(unchosen == 1);
  CHECK(chosen == 0);
}

TEST_CASE("devices have the new attributes") {
  for (const hipDeviceAttribute_t attribute :
       {hipDeviceAttributeNumberOfXccs, hipDeviceAttributePciChipId,
        hipDeviceAttributeMaxAvailableVgprsPerThread}) {
    int value = 0;
    REQUIRE_OK(hipDeviceGetAttribute(&value, attribute, 0));
    CHECK(value > 0);
  }
}

TEST_CASE("entry points are found for either default stream") {
  const auto find = [](const char* name, unsigned flags) {
    void* address = nullptr;
    hipDriverEntryPointQueryResult status{};
    const bool found = hipGetDriverEntryPoint(name, &address, flags, &status) == hipSuccess;
    CHECK(status == (found ? hipDriverEntryPointSuccess : hipDriverEntryPointSymbolNotFound));
    return address;
  };
  CHECK(find("hipMemcpy", hipEnableDefault) == test::ownSymbol("hipMemcpy"));
  CHECK(find("hipMemcpy", hipEnablePerThreadDefaultStream) == test::ownSymbol("hipMemcpy_spt"));
  CHECK(find("hipInit", hipEnablePerThreadDefaultStream) == test::ownSymbol("hipInit"));
  CHECK(find("hipAbsent", hipEnableDefault) == nullptr);
}

}  // namespace
}  // namespace test
