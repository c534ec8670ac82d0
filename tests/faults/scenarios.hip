// Runs the scenario that its argument names, and prints what the calls return for
// process_test.cpp to judge.

#include <hip/hip_runtime.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <thread>

namespace {

void show(const char* what, hipError_t result) {
  std::printf("%s: %s\n", what, hipGetErrorName(result));
  std::fflush(stdout);
}

void must(hipError_t result) {
  if (result == hipSuccess) return;
  show("setting up", result);
  std::_Exit(2);
}

hipStream_t makeStream() {
  hipStream_t stream = nullptr;
  must(hipStreamCreate(&stream));
  return stream;
}

int* makeCounter() {
  int* counter = nullptr;
  must(hipHostMalloc(&counter, sizeof *counter));
  *counter = 0;
  return counter;
}

}  // namespace

__global__ void count(int* counter) { atomicAdd(counter, 1); }
__global__ void trap(int* /*unused*/) { __builtin_trap(); }
__global__ void illegal(int* /*unused*/) { asm volatile(".long 0xffffffff"); }
template <int kAddress>
__global__ void store(int* /*unused*/) {
  *reinterpret_cast<volatile int*>(kAddress) = 1;
}

namespace {

using Kernel = void (*)(int*);
constexpr int kMoreThanARing = 40'000;

// The kernel runs between others, with every kind of work behind it.
void faultIn(Kernel kernel, bool inGraph) {
  int* counter = makeCounter();
  hipStream_t stream = makeStream();
  hipStream_t follower = makeStream();
  hipEvent_t event = nullptr;
  must(hipEventCreate(&event));
  int* gate = makeCounter();
  must(hipStreamWaitValue32(stream, gate, 1, hipStreamWaitValueEq));
  if (inGraph) must(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  count<<<1, 1, 0, stream>>>(counter);
  kernel<<<1, 1, 0, stream>>>(counter);
  for (int i = 0; i < kMoreThanARing; ++i) count<<<1, 1, 0, stream>>>(counter);
  must(hipLaunchHostFunc(stream, [](void*) { std::puts("the host function ran"); }, nullptr));
  hipGraphExec_t exec = nullptr;
  if (inGraph) {
    hipGraph_t graph = nullptr;
    must(hipStreamEndCapture(stream, &graph));
    must(hipGraphInstantiateWithFlags(&exec, graph, 0));
    must(hipGraphLaunch(exec, stream));
  }
  must(hipEventRecord(event, stream));
  must(hipStreamWaitEvent(follower, event));
  __atomic_store_n(gate, 1, __ATOMIC_RELEASE);

  int copy = 0;
  std::thread other([&] { show("another thread", hipStreamSynchronize(follower)); });
  show("hipStreamSynchronize", hipStreamSynchronize(stream));
  other.join();
  show("hipStreamQuery", hipStreamQuery(stream));
  show("hipEventSynchronize", hipEventSynchronize(event));
  show("hipEventQuery", hipEventQuery(event));
  show("hipDeviceSynchronize", hipDeviceSynchronize());
  show("hipMemcpy", hipMemcpy(&copy, counter, sizeof copy, hipMemcpyDefault));
  std::printf("%d kernel ran\n", *counter);
  show("hipHostFree", hipHostFree(counter));
  if (inGraph) must(hipGraphExecDestroy(exec));
  must(hipEventDestroy(event));
  must(hipStreamDestroy(stream));
}

void launchOne() {
  count<<<1, 1>>>(makeCounter());
  show("hipDeviceSynchronize", hipDeviceSynchronize());
}

void makeMistakes() {
  hipStream_t stream = makeStream();
  must(hipStreamDestroy(stream));
  for (int i = 0; i < 200; ++i) {
    std::ignore = hipStreamSynchronize(stream);
    std::ignore = hipFree(&i);
  }
  const std::string folder = "not\n\x1b_code";
  mkdir(folder.c_str(), S_IRWXU);
  hipModule_t module = nullptr;
  for (int i = 0; i < 200; ++i) {
    std::ignore = hipModuleLoad(&module, (folder + std::string(i, '/')).c_str());
  }
}

void probe() {
  int onStack = 0;
  void* mapped = nullptr;
  show("hipHostGetDevicePointer", hipHostGetDevicePointer(&mapped, &onStack, 0));
  show("hipMemGetAddressRange", hipMemGetAddressRange(&mapped, nullptr, &onStack));
  must(hipDeviceEnablePeerAccess(1, 0));
  show("hipDeviceEnablePeerAccess", hipDeviceEnablePeerAccess(1, 0));

  hipGraph_t graph = nullptr;
  hipGraphExec_t exec = nullptr;
  hipGraphNode_t node = nullptr;
  hipGraphExecUpdateResult result{};
  must(hipGraphCreate(&graph, 0));
  must(hipGraphInstantiateWithFlags(&exec, graph, 0));
  must(hipGraphAddEmptyNode(&node, graph, nullptr, 0));
  show("hipGraphExecUpdate", hipGraphExecUpdate(exec, graph, &node, &result));

  int* word = makeCounter();
  hipStream_t stream = makeStream();
  must(hipStreamWaitValue32(stream, word, 1, hipStreamWaitValueEq));
  show("hipStreamQuery", hipStreamQuery(stream));
  __atomic_store_n(word, 1, __ATOMIC_RELEASE);
}

// Each of these calls fails, in a way that a correct program may expect and handle.
void handleFailures() {
  const auto expectFailure = [](hipError_t result) {
    must(result != hipSuccess ? hipSuccess : hipErrorUnknown);
  };
  void* address = nullptr;
  hipModule_t module = nullptr;
  expectFailure(hipMalloc(&address, size_t{1} << 50));
  expectFailure(hipHostMalloc(&address, size_t{1} << 50));
  expectFailure(hipGetProcAddress("hipOptional", &address, HIP_VERSION, 0, nullptr));
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  expectFailure(hipProfilerStart());
#pragma clang diagnostic pop
  expectFailure(hipSetDevice(2));
  expectFailure(hipModuleLoad(&module, "absent"));
  expectFailure(hipDeviceSetLimit(hipLimitPrintfFifoSize, 1));
  const auto* kernel = reinterpret_cast<const void*>(count);
  expectFailure(hipFuncSetAttribute(kernel, hipFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  count<<<1, 2048>>>(nullptr);
  expectFailure(hipGetLastError());

  hipStream_t stream = makeStream();
  hipStreamCaptureStatus status{};
  hipGraph_t graph = nullptr;
  must(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  expectFailure(hipStreamIsCapturing(nullptr, &status));
  expectFailure(hipMalloc(&address, 1));
  expectFailure(hipStreamEndCapture(stream, &graph));
}

void leaveWorkInFlight() {
  static int* const counter = makeCounter();
  hipStream_t stream = makeStream();
  for (int i = 0; i < kMoreThanARing; ++i) count<<<1, 1, 0, stream>>>(counter);
  must(
      hipLaunchHostFunc(stream, [](void*) { std::printf("%d kernels ran\n", *counter); }, nullptr));
}

void fromHostFunction(hipHostFn_t function) {
  hipStream_t stream = makeStream();
  count<<<1, 1, 0, stream>>>(makeCounter());
  must(hipLaunchHostFunc(stream, function, stream));
  show("afterwards", hipStreamSynchronize(stream));
}

// It is made before the compiler registers this file's kernels, and so destroyed after it has
// unregistered them.
struct LastWords {
  ~LastWords() {
    if (action) action();
  }
  std::function<void()> action;
} lastWords;

void useAtExit() {
  int* counter = makeCounter();
  count<<<1, 1, 0, hipStreamPerThread>>>(counter);
  lastWords.action = [counter] {
    hipGraph_t graph = nullptr;
    hipGraphExec_t exec = nullptr;
    must(hipStreamBeginCapture(hipStreamPerThread, hipStreamCaptureModeGlobal));
    count<<<1, 1, 0, hipStreamPerThread>>>(counter);
    must(hipStreamEndCapture(hipStreamPerThread, &graph));
    must(hipGraphInstantiateWithFlags(&exec, graph, 0));
    must(hipGraphLaunch(exec, hipStreamPerThread));
    must(hipSetDevice(1));  // where no code has been loaded yet
    count<<<1, 1>>>(makeCounter());
    show("at exit", hipGetLastError());
    must(hipDeviceSynchronize());
    must(hipStreamSynchronize(nullptr));
    must(hipSetDevice(0));
    must(hipDeviceSynchronize());
    std::printf("%d kernels ran\n", *counter);
    must(hipHostFree(counter));
  };
}

void inChild(const std::function<void()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    action();
    std::exit(0);  // with all the handlers
  }
  int status = -1;
  waitpid(child, &status, 0);
  std::printf("the child's status is %d\n", status);
  std::fflush(stdout);
}

void forkAfterStart() {
  int* counter = makeCounter();
  for (int i = 0; i < kMoreThanARing; ++i) count<<<1, 1, 0, hipStreamPerThread>>>(counter);
  inChild([&] {
    void* memory = nullptr;
    show("the child's hipMalloc", hipMalloc(&memory, 1));
    count<<<1, 1>>>(counter);
    show("the child's launch", hipGetLastError());
  });
  must(hipDeviceSynchronize());
  // Now the stream has work, but no backlog.
  count<<<1, 1, 0, hipStreamPerThread>>>(counter);
  inChild([] {});
  must(hipDeviceSynchronize());
  std::printf("%d kernels ran\n", *counter);
}

}  // namespace

int main(int argumentCount, char** arguments) {
  const std::map<std::string, std::function<void()>> scenarios = {
      {"trap", [] { faultIn(trap, false); }},
      {"trap-in-graph", [] { faultIn(trap, true); }},
      {"illegal", [] { faultIn(illegal, false); }},
      {"store", [] { faultIn(store<16>, false); }},
      {"store-in-graph", [] { faultIn(store<16>, true); }},
      {"launch", launchOne},
      {"mistakes", makeMistakes},
      {"probes", probe},
      {"handled-failures", handleFailures},
      {"exit", leaveWorkInFlight},
      {"exit-in-host-function", [] { fromHostFunction([](void*) { std::exit(7); }); }},
      {"wait-in-host-function",
       [] {
         fromHostFunction([](void* stream) {
           show("its stream", hipStreamSynchronize(static_cast<hipStream_t>(stream)));
           show("the device", hipDeviceSynchronize());
         });
       }},
      {"static-destructor", useAtExit},
      {"fork-first",
       [] {
         inChild(launchOne);
         launchOne();
       }},
      {"fork-later", forkAfterStart},
  };
  if (argumentCount != 2 || !scenarios.contains(arguments[1])) return 2;
  scenarios.at(arguments[1])();
}
