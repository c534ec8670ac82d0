#include "calls.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "kernels.hpp"

namespace hipshot::perf {
namespace {

using Step = std::function<void()>;

constexpr size_t kKibibyte = 1024;
constexpr size_t kMebibyte = kKibibyte * kKibibyte;

std::shared_ptr<char> deviceMemory(size_t bytes) {
  void* memory = nullptr;
  HIP_CALL(hipMalloc, &memory, bytes);
  return DeviceMemory(static_cast<char*>(memory));
}

// The arguments of kernel 0, which then does not spin.
struct Arguments {
  Arguments() = default;
  Arguments(const Arguments&) = delete;

  std::array<std::uint64_t, 2> words{};
  std::array<void*, 2> pointers = {words.data(), &words[1]};
};

Step allocate(hipStream_t /*stream*/) {
  return [] { deviceMemory(kMebibyte); };
}

Step allocateInStream(hipStream_t stream) {
  return [stream] {
    void* memory = nullptr;
    HIP_CALL(hipMallocAsync, &memory, kMebibyte, stream);
    HIP_CALL(hipFreeAsync, memory, stream);
  };
}

void launchKernel(Arguments& arguments, hipStream_t stream) {
  HIP_CALL(hipLaunchKernel, kernelAddress(0), 1, 1, arguments.pointers.data(), 0, stream);
}

Step allocateMixedInStream(hipStream_t stream) {
  return [stream, arguments = std::make_shared<Arguments>()] {
    constexpr std::array<size_t, 8> kKibibytes = {4, 3000, 64, 700, 1, 9000, 260, 1500};
    std::array<void*, kKibibytes.size()> blocks{};
    for (size_t i = 0; i < blocks.size(); ++i) {
      HIP_CALL(hipMallocAsync, &blocks[i], kKibibytes[i] * kKibibyte, stream);
      launchKernel(*arguments, stream);
    }
    for (const size_t i : {2, 7, 0, 5, 3, 1, 6, 4}) HIP_CALL(hipFreeAsync, blocks[i], stream);
  };
}

Step mapVirtualMemory(hipStream_t /*stream*/) {
  return [] {
    constexpr size_t kBytes = 2 * kMebibyte;
    const hipMemLocation gpu = {hipMemLocationTypeDevice, 0};
    const hipMemAllocationProp kind = {.type = hipMemAllocationTypePinned, .location = gpu};
    const hipMemAccessDesc access = {gpu, hipMemAccessFlagsProtReadWrite};
    void* address = nullptr;
    hipMemGenericAllocationHandle_t memory = nullptr;
    HIP_CALL(hipMemAddressReserve, &address, kBytes, 0, nullptr, 0);
    HIP_CALL(hipMemCreate, &memory, kBytes, &kind, 0);
    HIP_CALL(hipMemMap, address, kBytes, 0, memory, 0);
    HIP_CALL(hipMemSetAccess, address, kBytes, &access, 1);
    HIP_CALL(hipMemUnmap, address, kBytes);
    HIP_CALL(hipMemRelease, memory);
    HIP_CALL(hipMemAddressFree, address, kBytes);
  };
}

Step uploadPageable(hipStream_t stream) {
  constexpr size_t kBytes = 64 * kKibibyte;
  return [stream, memory = deviceMemory(kBytes), host = std::vector<char>(kBytes)] {
    HIP_CALL(hipMemcpyAsync, memory.get(), host.data(), host.size(), hipMemcpyHostToDevice, stream);
  };
}

template <size_t kBytes>
Step copyPageable(hipStream_t stream) {
  return [stream, memory = deviceMemory(kBytes), host = std::vector<char>(kBytes)]() mutable {
    HIP_CALL(hipMemcpyAsync, memory.get(), host.data(), kBytes, hipMemcpyHostToDevice, stream);
    HIP_CALL(hipMemcpyAsync, host.data(), memory.get(), kBytes, hipMemcpyDeviceToHost, stream);
    HIP_CALL(hipStreamSynchronize, stream);
  };
}

Step copyRows(hipStream_t stream) {
  return [stream, to = deviceMemory(kMebibyte), from = deviceMemory(kMebibyte)] {
    HIP_CALL(hipMemcpy2DAsync, to.get(), 512, from.get(), 256, 100, 30, hipMemcpyDeviceToDevice,
             stream);
  };
}

Step allocateArray(hipStream_t /*stream*/) {
  return [] {
    const hipChannelFormatDesc format = {32, 0, 0, 0, hipChannelFormatKindFloat};
    hipArray_t array = nullptr;
    HIP_CALL(hipMallocArray, &array, &format, 256, 256, 0);
    HIP_CALL(hipFreeArray, array);
  };
}

Step allocatePinned(hipStream_t /*stream*/) {
  return [] {
    void* memory = nullptr;
    HIP_CALL(hipHostMalloc, &memory, kMebibyte, 0);
    HIP_CALL(hipHostFree, memory);
  };
}

Step registerPages(hipStream_t /*stream*/) {
  return [host = std::vector<char>(kMebibyte)]() mutable {
    HIP_CALL(hipHostRegister, host.data(), kMebibyte, 0);
    HIP_CALL(hipHostUnregister, host.data());
  };
}

std::shared_ptr<char> managedMemory() {
  void* memory = nullptr;
  HIP_CALL(hipMallocManaged, &memory, kMebibyte, hipMemAttachGlobal);
  return DeviceMemory(static_cast<char*>(memory));
}

Step allocateManaged(hipStream_t /*stream*/) {
  return [] { managedMemory(); };
}

Step advise(hipStream_t /*stream*/) {
  return [memory = managedMemory()] {
    int isSet = 0;
    HIP_CALL(hipMemAdvise, memory.get(), kMebibyte, hipMemAdviseSetReadMostly, 0);
    HIP_CALL(hipMemRangeGetAttribute, &isSet, sizeof isSet, hipMemRangeAttributeReadMostly,
             memory.get(), kMebibyte);
  };
}

Step prefetch(hipStream_t stream) {
  return [stream, memory = managedMemory()] {
    HIP_CALL(hipMemPrefetchAsync, memory.get(), kMebibyte, 0, stream);
    HIP_CALL(hipStreamSynchronize, stream);
  };
}

Step exportMemory(hipStream_t /*stream*/) {
  return [memory = deviceMemory(2 * kMebibyte)] {
    hipIpcMemHandle_t handle{};
    HIP_CALL(hipIpcGetMemHandle, &handle, memory.get());
  };
}

Step describePointer(hipStream_t /*stream*/) {
  return [memory = deviceMemory(kKibibyte)] {
    hipPointerAttribute_t attributes{};
    HIP_CALL(hipPointerGetAttributes, &attributes, memory.get() + 1);
  };
}

Step launchFunction(hipStream_t stream) {
  hipFunction_t function = nullptr;
  HIP_CALL(hipGetFuncBySymbol, &function, kernelAddress(0));
  return [stream, function, arguments = std::make_shared<Arguments>()] {
    HIP_CALL(hipModuleLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, stream,
             arguments->pointers.data(), nullptr);
  };
}

Step launchCooperatively(hipStream_t stream) {
  return [stream, arguments = std::make_shared<Arguments>()] {
    HIP_CALL(hipLaunchCooperativeKernel, static_cast<const void*>(kernelAddress(0)), dim3(2),
             dim3(64), arguments->pointers.data(), 0, stream);
  };
}

Step askOccupancy(hipStream_t /*stream*/) {
  return [] {
    int blocks = 0;
    HIP_CALL(hipOccupancyMaxActiveBlocksPerMultiprocessor, &blocks,
             static_cast<const void*>(kernelAddress(0)), 256, 0);
  };
}

Step createStream(hipStream_t /*stream*/) {
  return [] { makeStream(); };
}

Step queryStream(hipStream_t stream) {
  return [stream, arguments = std::make_shared<Arguments>()] {
    launchKernel(*arguments, stream);
    const hipError_t answer = hipStreamQuery(stream);
    if (answer != hipErrorNotReady) tools::checkHip(answer, "hipStreamQuery");
  };
}

Step createEvent(hipStream_t /*stream*/) {
  return [] { makeEvent(hipEventDefault); };
}

Step waitForValue(hipStream_t stream) {
  void* word = nullptr;
  HIP_CALL(hipExtMallocWithFlags, &word, sizeof(std::uint64_t), hipMallocSignalMemory);
  return [stream, memory = std::shared_ptr(DeviceMemory(static_cast<char*>(word)))] {
    HIP_CALL(hipStreamWaitValue64, stream, memory.get(), 0, hipStreamWaitValueGte, UINT64_MAX);
  };
}

Step callHost(hipStream_t stream) {
  return [stream] { HIP_CALL(hipLaunchHostFunc, stream, [](void*) {}, nullptr); };
}

Step writeValue(hipStream_t stream) {
  return [stream, memory = deviceMemory(kKibibyte)] {
    HIP_CALL(hipStreamWriteValue32, stream, memory.get(), 1, 0);
  };
}

Step askDevice(hipStream_t /*stream*/) {
  return [] {
    int units = 0;
    HIP_CALL(hipDeviceGetAttribute, &units, hipDeviceAttributeMultiprocessorCount, 0);
  };
}

Step createTexture(hipStream_t /*stream*/) {
  return [memory = deviceMemory(kKibibyte)] {
    hipResourceDesc resource = {.resType = hipResourceTypeLinear};
    resource.res.linear = {memory.get(), {32, 0, 0, 0, hipChannelFormatKindFloat}, kKibibyte};
    const hipTextureDesc sampling{};
    hipTextureObject_t texture = nullptr;
    HIP_CALL(hipCreateTextureObject, &texture, &resource, &sampling, nullptr);
    HIP_CALL(hipDestroyTextureObject, texture);
  };
}

constexpr std::pair<std::string_view, Step (*)(hipStream_t)> kCalls[] = {
    {"malloc", allocate},
    {"malloc-async", allocateInStream},
    {"malloc-async-mixed", allocateMixedInStream},
    {"virtual-memory", mapVirtualMemory},
    {"pageable-upload", uploadPageable},
    {"pageable-copy", copyPageable<kKibibyte>},
    {"pageable-300k", copyPageable<300 * kKibibyte>},
    {"pageable-40m", copyPageable<40 * kMebibyte>},
    {"copy-2d", copyRows},
    {"array", allocateArray},
    {"malloc-pinned", allocatePinned},
    {"register", registerPages},
    {"malloc-managed", allocateManaged},
    {"advise", advise},
    {"prefetch", prefetch},
    {"ipc-handle", exportMemory},
    {"pointer-query", describePointer},
    {"module-launch", launchFunction},
    {"cooperative", launchCooperatively},
    {"occupancy", askOccupancy},
    {"stream-create", createStream},
    {"stream-query", queryStream},
    {"event-create", createEvent},
    {"wait-value", waitForValue},
    {"host-function", callHost},
    {"write-value", writeValue},
    {"device-query", askDevice},
    {"texture", createTexture},
};

}  // namespace

std::function<void()> prepareCalls(std::string_view row, const Stream& stream) {
  const auto* found = std::ranges::find_if(kCalls, [row](auto call) { return call.first == row; });
  if (found == std::end(kCalls)) throw std::logic_error("a row has no calls");
  return found->second(stream.get());
}

}  // namespace hipshot::perf
