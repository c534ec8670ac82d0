// The entry points that launch a kernel on a stream.

#include <cstring>
#include <vector>

#include "abi/code/kernel_launch.hpp"
#include "abi/handles.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

stream::Stream& launchStreamOf(hipStream_t handle, LaunchApi api) {
  return streamOf(
      handle, api == LaunchApi::Cooperative ? hipErrorContextIsDestroyed : hipErrorInvalidValue);
}

void launch(LaunchApi api, hipStream_t handle, const LaunchRequest& request) {
  stream::Stream& stream = launchStreamOf(handle, api);
  const PackedLaunch kernel(api, stream.device(), request);
  stream.submit(kernel.operation());
}

// Either event may be null. Nothing is enqueued unless all is valid.
void launchBetween(hipEvent_t start, hipEvent_t stop, LaunchApi api, hipStream_t handle,
                   const LaunchRequest& request) {
  stream::Stream& stream = launchStreamOf(handle, api);
  const auto recordOf = [&](hipEvent_t handle) -> work::Operation {
    if (handle == nullptr) return work::Nothing{};
    channel::Event& event = eventOf(handle, hipErrorInvalidValue);
    require(&event.device() == &stream.device(), hipErrorInvalidHandle,
            "the event belongs to another GPU than the stream");
    return work::EventRecord{&event};
  };
  const work::Operation before = recordOf(start);
  const work::Operation after = recordOf(stop);
  const PackedLaunch kernel(api, stream.device(), request);
  if (start != nullptr) stream.submit(before);
  stream.submit(kernel.operation());
  if (stop != nullptr) stream.submit(after);
}

// What stands between <<< and >>>, while the kernel's arguments are evaluated. Those may launch
// kernels themselves, so each thread has a stack. It has no destructor, since static destructors
// launch kernels too, and its top needs no allocation.
class Configurations {
 public:
  struct Entry {
    dim3 grid;
    dim3 block;
    size_t dynamicGroupBytes = 0;
    hipStream_t stream = nullptr;
    std::vector<std::byte>* arguments = nullptr;  // owned; made by hipSetupArgument
    Entry* below = nullptr;                       // owned
  };

  void push(dim3 grid, dim3 block, size_t dynamicGroupBytes, hipStream_t stream) {
    top_ = {grid, block, dynamicGroupBytes, stream, nullptr, isEmpty_ ? nullptr : new Entry(top_)};
    isEmpty_ = false;
  }

  Entry& top() {
    require(!isEmpty_, hipErrorMissingConfiguration, "no launch has been configured");
    return top_;
  }

  void pop() {
    delete top().arguments;
    const std::unique_ptr<Entry> below(top_.below);
    isEmpty_ = below == nullptr;
    if (below) top_ = *below;
  }

 private:
  Entry top_;
  bool isEmpty_ = true;
};

constinit thread_local Configurations configurations;

}  // namespace

hipError_t hipLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                           size_t sharedBytes, hipStream_t stream) {
  return call(
      [&] { launch(LaunchApi::Runtime, stream, {function, grid, block, sharedBytes, arguments}); });
}

// hipExtAnyOrderLaunch only permits an overlap, so the flags need no action.
hipError_t hipExtLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                              size_t sharedBytes, hipStream_t stream, hipEvent_t start,
                              hipEvent_t stop, int /*flags*/) {
  return call([&] {
    launchBetween(start, stop, LaunchApi::Runtime, stream,
                  {function, grid, block, sharedBytes, arguments});
  });
}

hipError_t hipLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                      unsigned sharedBytes, hipStream_t stream) {
  return call([&] {
    launch(LaunchApi::Cooperative, stream,
           {function, grid, block, sharedBytes, arguments, nullptr, /*cooperative=*/true});
  });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridX, unsigned gridY,
                                 unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ,
                                 unsigned sharedBytes, hipStream_t stream, void** arguments,
                                 void** extra) {
  return call([&] {
    launch(
        LaunchApi::Module, stream,
        {function, {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, arguments, extra});
  });
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned gridX, unsigned gridY,
                                            unsigned gridZ, unsigned blockX, unsigned blockY,
                                            unsigned blockZ, unsigned sharedBytes,
                                            hipStream_t stream, void** arguments) {
  return call([&] {
    launch(LaunchApi::Module, stream,
           {.function = function,
            .grid = {gridX, gridY, gridZ},
            .block = {blockX, blockY, blockZ},
            .dynamicGroupBytes = sharedBytes,
            .parameters = arguments,
            .cooperative = true});
  });
}

hipError_t hipConfigureCall(dim3 grid, dim3 block, size_t sharedBytes, hipStream_t stream) {
  return call([&] { configurations.push(grid, block, sharedBytes, stream); });
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t sharedBytes,
                                      hipStream_t stream) {
  return hipConfigureCall(grid, block, sharedBytes, stream);
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* sharedBytes,
                                     hipStream_t* stream) {
  return call([&] {
    const Configurations::Entry& top = configurations.top();
    deref(grid) = top.grid;
    deref(block) = top.block;
    deref(sharedBytes) = top.dynamicGroupBytes;
    deref(stream) = top.stream;
    configurations.pop();
  });
}

hipError_t hipSetupArgument(const void* value, size_t size, size_t offset) {
  return call([&] {
    constexpr size_t kLimit = code::Kernel::kMostArgumentBytes;
    require(value != nullptr && size <= kLimit && offset <= kLimit - size,
            "the argument is null, or lies beyond those of any kernel");
    std::vector<std::byte>*& arguments = configurations.top().arguments;
    if (arguments == nullptr) arguments = new std::vector<std::byte>;
    arguments->resize(std::max(arguments->size(), offset + size));
    std::copy_n(static_cast<const std::byte*>(value), size, arguments->data() + offset);
  });
}

hipError_t hipLaunchByPtr(const void* function) {
  return call([&] {
    const Configurations::Entry top = configurations.top();
    std::vector<std::byte> arguments;
    if (top.arguments != nullptr) arguments.swap(*top.arguments);
    configurations.pop();
    size_t size = arguments.size();
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, arguments.data(),
                     HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    launch(LaunchApi::Runtime, top.stream,
           {function, top.grid, top.block, top.dynamicGroupBytes, nullptr, extra});
  });
}

// HIP declares the rest in headers that only its own compiler can read, or not at all.
extern "C" {

hipError_t hipLaunchKernel_spt(const void* function, dim3 grid, dim3 block, void** arguments,
                               size_t sharedBytes, hipStream_t stream) {
  return hipLaunchKernel(function, grid, block, arguments, sharedBytes, perThreadIfNull(stream));
}

hipError_t hipLaunchCooperativeKernel_spt(const void* function, dim3 grid, dim3 block,
                                          void** arguments, uint32_t sharedBytes,
                                          hipStream_t stream) {
  return hipLaunchCooperativeKernel(function, grid, block, arguments, sharedBytes,
                                    perThreadIfNull(stream));
}

hipError_t HIPSHOT_BODY(hipExtModuleLaunchKernel)(hipFunction_t function, uint32_t itemsX,
                                                  uint32_t itemsY, uint32_t itemsZ, uint32_t blockX,
                                                  uint32_t blockY, uint32_t blockZ,
                                                  size_t sharedBytes, hipStream_t stream,
                                                  void** arguments, void** extra, hipEvent_t start,
                                                  hipEvent_t stop, uint32_t /*flags*/) {
  return call([&] {
    launchBetween(start, stop, LaunchApi::Module, stream,
                  {.function = function,
                   .grid = {itemsX, itemsY, itemsZ},
                   .block = {blockX, blockY, blockZ},
                   .dynamicGroupBytes = sharedBytes,
                   .parameters = arguments,
                   .extra = extra,
                   .gridCountsWorkItems = true});
  });
}

hipError_t HIPSHOT_BODY(hipHccModuleLaunchKernel)(hipFunction_t function, uint32_t itemsX,
                                                  uint32_t itemsY, uint32_t itemsZ, uint32_t blockX,
                                                  uint32_t blockY, uint32_t blockZ,
                                                  size_t sharedBytes, hipStream_t stream,
                                                  void** arguments, void** extra, hipEvent_t start,
                                                  hipEvent_t stop) {
  return HIPSHOT_BODY(hipExtModuleLaunchKernel)(function, itemsX, itemsY, itemsZ, blockX, blockY,
                                                blockZ, sharedBytes, stream, arguments, extra,
                                                start, stop, 0);
}

// Those two are also exported under the names that C++ linkage gives them.
// NOLINTBEGIN(bugprone-reserved-identifier)
[[gnu::alias(HIPSHOT_BODY_PREFIX
             "hipExtModuleLaunchKernel")]] decltype(HIPSHOT_BODY(hipExtModuleLaunchKernel))
    HIPSHOT_BODY(
        _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j);
[[gnu::alias(HIPSHOT_BODY_PREFIX
             "hipHccModuleLaunchKernel")]] decltype(HIPSHOT_BODY(hipHccModuleLaunchKernel))
    HIPSHOT_BODY(
        _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_);
// NOLINTEND(bugprone-reserved-identifier)

}  // extern "C"
