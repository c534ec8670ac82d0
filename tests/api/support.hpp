// What the API tests share. They use the public API alone, so they run on stock too.

#pragma once

#include <hip/hip_runtime.h>

#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <functional>
#include <tuple>
#include <vector>

#include "emulator/counters.h"

#define REQUIRE_OK(...) REQUIRE((__VA_ARGS__) == hipSuccess)

namespace test {

bool runsOnStock();

// Ends the case as skipped on stock, which `fault` says is wrong or lacking here.
void skipOnStock(const char* fault);

// Ends the case as skipped unless there are that many GPUs.
void requireGpus(int count);

// What the GPUs did during `action`. On a real GPU, which has no counters, the case is skipped.
HipshotEmulatorCounters countDuring(const std::function<void()>& action);
uint64_t dispatchesOf(const HipshotEmulatorCounters& counters);

// Owns a HIP handle, and converts to it. out() is for the call that creates it.
template <class Handle, hipError_t (*kDestroy)(Handle)>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(other.release()) {}
  ~Owned() {
    if (handle_ != nullptr) CHECK(kDestroy(handle_) == hipSuccess);
  }

  operator Handle() const { return handle_; }
  Handle get() const { return handle_; }
  Handle* out() { return &handle_; }
  Handle release() {
    Handle handle = handle_;
    handle_ = nullptr;
    return handle;
  }

 private:
  Handle handle_ = nullptr;
};

using Stream = Owned<hipStream_t, hipStreamDestroy>;
using Event = Owned<hipEvent_t, hipEventDestroy>;
using Graph = Owned<hipGraph_t, hipGraphDestroy>;
using Exec = Owned<hipGraphExec_t, hipGraphExecDestroy>;

Stream makeStream(unsigned flags = hipStreamNonBlocking);
Event makeEvent(unsigned flags = hipEventDefault);
Graph makeGraph();
Exec instantiate(hipGraph_t graph);
// Launches on a stream of its own, and waits.
void launchAndWait(hipGraphExec_t exec);

// Zeroed device memory.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t size = 1) : size_(size) {
    REQUIRE_OK(hipMalloc(memory_.out(), bytes()));
    REQUIRE_OK(hipMemset(memory_, 0, bytes()));
    REQUIRE_OK(hipStreamSynchronize(nullptr));
  }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    REQUIRE_OK(hipMemcpy(memory_, values.data(), bytes(), hipMemcpyHostToDevice));
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  size_t bytes() const { return size_ * sizeof(T); }

  // It does not wait for non-blocking streams.
  std::vector<T> read() const {
    std::vector<T> values(size_);
    REQUIRE_OK(
        hipMemcpy(static_cast<void*>(values.data()), memory_, bytes(), hipMemcpyDeviceToHost));
    return values;
  }

 private:
  size_t size_;
  Owned<void*, hipFree> memory_;
};

// Holds a stream up with a spinning kernel until it is opened, at the latest when it is destroyed.
class Gate {
 public:
  explicit Gate(hipStream_t stream);
  ~Gate();
  void open();

 private:
  Owned<void*, hipHostFree> flag_;
};

// Kernel node parameters for one work-item, with the values that they point to.
template <class... Parameters>
class KernelParams {
 public:
  explicit KernelParams(void (*kernel)(Parameters...), std::type_identity_t<Parameters>... values)
      : values_(values...) {
    std::apply([this](auto&... value) { pointers_ = {static_cast<void*>(&value)...}; }, values_);
    params.func = reinterpret_cast<void*>(kernel);
    params.gridDim = params.blockDim = dim3(1);
    params.kernelParams = pointers_.data();
  }
  KernelParams(const KernelParams&) = delete;

  hipKernelNodeParams params{};

 private:
  std::tuple<Parameters...> values_;
  std::vector<void*> pointers_;
};

// Adds a kernel node of one work-item.
template <class... Parameters>
hipGraphNode_t addKernel(hipGraph_t graph, const std::vector<hipGraphNode_t>& dependencies,
                         void (*kernel)(Parameters...),
                         std::type_identity_t<Parameters>... values) {
  const KernelParams<Parameters...> launch(kernel, values...);
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddKernelNode(&node, graph, dependencies.data(), dependencies.size(),
                                   &launch.params));
  return node;
}

hipGraphNode_t addEmpty(hipGraph_t graph, const std::vector<hipGraphNode_t>& dependencies = {});

// *value = *value * 31 + digit: the result tells which ones ran, and in what order.
__global__ void appendDigit(unsigned* value, unsigned digit);
constexpr unsigned withDigit(unsigned value, unsigned digit) { return value * 31 + digit; }

}  // namespace test
