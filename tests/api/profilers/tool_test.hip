// What a tool behind rocprofiler-register needs in order to tell a graph's launches and nodes
// apart.

#include <dlfcn.h>

#include <atomic>
#include <map>
#include <mutex>

#include "../graph/graphs.hpp"

namespace test {
namespace {

template <class Function>
Function* find(const char* library, const char* name) {
  void* address = dlsym(dlopen(library, RTLD_NOW | RTLD_GLOBAL), name);
  REQUIRE(address != nullptr);
  return reinterpret_cast<Function*>(address);
}

// The dispatches of each launch, as the addresses of their arguments, in the order of their
// doorbells. Those that no launch has rung are under 0.
class Dispatches {
 public:
  Dispatches() : launchOfThisThread_(find<unsigned()>(TOOL, "launchOfThisThread")) {
    watch_(
        +[](void* self, const void* arguments) { static_cast<Dispatches*>(self)->add(arguments); },
        this);
  }
  Dispatches(const Dispatches&) = delete;
  ~Dispatches() { watch_(nullptr, nullptr); }

  std::map<unsigned, std::vector<const void*>> byLaunch;

 private:
  void add(const void* arguments) {
    const std::scoped_lock lock(mutex_);
    byLaunch[launchOfThisThread_()].push_back(arguments);
  }

  using Watch = void(void (*)(void*, const void*), void*);
  Watch* const watch_ = find<Watch>(std::getenv("HSA_TOOLS_LIB"), "watchDispatches");
  unsigned (*const launchOfThisThread_)();
  std::mutex mutex_;
};

__global__ void nothing() {}

hipGraphNode_t addHostFunction(hipGraph_t graph, const Nodes& after, hipHostFn_t function,
                               void* data) {
  const hipHostNodeParams params = {function, data};
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddHostNode(&node, graph, after.data(), after.size(), &params));
  return node;
}

void requireSameInEachLaunch(hipGraph_t graph, size_t launches, size_t kernels) {
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  const Dispatches dispatches;
  for (size_t i = 0; i < launches; ++i) {
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    if (i % 4 == 3) REQUIRE_OK(hipStreamSynchronize(stream));
  }
  REQUIRE_OK(hipStreamSynchronize(stream));
  REQUIRE_FALSE(dispatches.byLaunch.contains(0));
  REQUIRE(dispatches.byLaunch.size() == launches);
  const std::vector<const void*>& first = dispatches.byLaunch.begin()->second;
  CHECK(first.size() == kernels);
  for (const auto& launch : dispatches.byLaunch) CHECK(launch.second == first);
}

TEST_CASE("a graph with forks has the same order in every launch", "[attached]") {
  const Digits digits;
  const Graph graph = makeGraph();
  Nodes joined;
  for (int fork = 0; fork < 10; ++fork) {
    joined = {addDigit(graph, joined, digits, 1)};
    Nodes branches;
    for (int branch = 0; branch < 3; ++branch)
      branches.push_back(addKernel(graph, joined, nothing));
    joined = branches;
  }
  requireSameInEachLaunch(graph, 40, 40);
}

TEST_CASE("the kernels after a host node are published within their launch", "[attached]") {
  const Digits digits;
  const Graph graph = makeGraph();
  Nodes last;
  for (int round = 0; round < 3; ++round) {
    last = {addDigit(graph, {addHostFunction(graph, last, [](void*) {}, nullptr)}, digits, 1)};
  }
  requireSameInEachLaunch(graph, 8, 3);
}

TEST_CASE("a launch whose host node waits for the caller still returns", "[attached]") {
  const Digits digits;
  std::atomic<bool> mayEnd = false;
  const Graph graph = makeGraph();
  const auto wait = [](void* flag) { static_cast<std::atomic<bool>*>(flag)->wait(false); };
  addDigit(graph, {addHostFunction(graph, {}, wait, &mayEnd)}, digits, 1);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  Dispatches dispatches;
  for (int i = 0; i < 500; ++i) REQUIRE_OK(hipGraphLaunch(exec, stream));
  mayEnd = true;
  mayEnd.notify_all();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(dispatches.byLaunch[0].size() == 500);
}

TEST_CASE("a tool that attaches later sees each launch, which the host then publishes", "[late]") {
  constexpr uint64_t kKernels = 1000;
  const Graph graph = makeGraph();
  Nodes last;
  for (uint64_t i = 0; i < kKernels; ++i) last = {addKernel(graph, last, nothing)};
  const Exec exec = instantiate(graph);
  const auto dispatchesInLaunch = [&] {
    return dispatchesOf(countDuring([&] { launchAndWait(exec); }));
  };
  REQUIRE(dispatchesInLaunch() == kKernels + 1);  // with the kernel that publishes the others

  const auto launchesSeen = find<unsigned()>(TOOL, "launchesSeen");
  REQUIRE(find<int()>("librocprofiler-register.so.0",
                      "rocprofiler_register_invoke_nonpropagated_registrations")() == 0);
  CHECK(dispatchesInLaunch() == kKernels);
  CHECK(launchesSeen() == 1);

  void* launch = nullptr;
  REQUIRE_OK(hipGetProcAddress("hipGraphLaunch", &launch, 700, 0, nullptr));
  REQUIRE_OK(reinterpret_cast<decltype(&hipGraphLaunch)>(launch)(exec, nullptr));
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(launchesSeen() == 2);
}

}  // namespace
}  // namespace test
