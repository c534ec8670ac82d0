// A graph's whole life, with each allocation of each call failing in turn. A call that fails must
// say hipErrorOutOfMemory and have done nothing, and in the end nothing may have leaked.
//
// Each case takes a process of its own, because queues and caches are made only once.

#include <hipshot/conditional.h>

#include <algorithm>
#include <utility>

#include "shortage.hpp"
#include "support.hpp"

namespace {

__global__ void add(int* sum, int step) { atomicAdd_system(sum, step); }

// What each kind of graph has besides a chain of kernels.
enum Extras : unsigned {
  kBranches = 1,
  kTransfersAndEvents = 2,
  kHostNode = 4,
  kMemoryNodes = 8,
  kSecondGpu = 16,
  kConditional = 32,
  kCooperative = 64,
  kMoreThanARing = 128,
};

class Life {
 public:
  Life(unsigned extras, bool lasts) : extras_(extras), lasts_(lasts) {
    REQUIRE_OK(hipHostMalloc(sum_.out(), sizeof(int), hipHostMallocPortable));
    REQUIRE_OK(hipHostMalloc(gate_.out(), sizeof(int), hipHostMallocPortable));
    sum() = 0;
  }

  void run() {
    const test::Graph graph = build(1);
    hipGraphNode_t first = first_;
    persist("instantiate", [&] { return hipGraphInstantiateWithFlags(&exec_, graph, 0); });
    persist("create a stream", [&] { return hipStreamCreate(&stream_); });
    int adds = perLaunch_;
    launch(adds);
    launchBehindGate(adds);

    const auto isUnchanged = [&] {
      REQUIRE_OK(hipGraphLaunch(exec_, stream_));
      expect(adds);
    };
    int step = 1;
    if ((extras_ & kMemoryNodes) == 0) {  // Those cannot be updated.
      const test::Graph newer = build(step = 3);
      hipGraphNode_t culprit = nullptr;
      hipGraphExecUpdateResult result{};
      persist(
          "update", [&] { return hipGraphExecUpdate(exec_, newer, &culprit, &result); },
          isUnchanged);
      launch(adds = perLaunch_);
    }
    const test::KernelParams edit(add, &sum(), step + 1000);
    persist(
        "edit", [&] { return hipGraphExecKernelNodeSetParams(exec_, first, &edit.params); },
        isUnchanged);
    adds += 1000;
    persist("upload", [&] { return hipGraphUpload(exec_, stream_); });
    launchBehindGate(adds);

    // The stream of another GPU reaches the graph's through a second channel.
    persist("destroy a stream", [&] { return hipStreamDestroy(stream_); });
    REQUIRE_OK(hipSetDevice(1));
    REQUIRE_OK(hipStreamCreate(&stream_));
    REQUIRE_OK(hipSetDevice(0));
    launch(adds);

    closeGate();
    REQUIRE_OK(hipGraphLaunch(exec_, stream_));
    persist("destroy in flight", [&] { return hipGraphExecDestroy(exec_); });
    expect(adds);
    REQUIRE_OK(hipStreamDestroy(stream_));
  }

 private:
  int& sum() const { return *static_cast<int*>(sum_.get()); }

  // Repeats the call until it succeeds.
  void persist(
      const char* what, const std::function<hipError_t()>& call,
      const std::function<void()>& afterFailure = [] {}) const {
    INFO(what);
    for (hipError_t result{};; afterFailure()) {
      const bool wasShort = shortage::during([&] { result = call(); }, lasts_);
      if (result == hipSuccess) return;
      REQUIRE(wasShort);
      REQUIRE(result == hipErrorOutOfMemory);
    }
  }

  void closeGate() const {
    *static_cast<int*>(gate_.get()) = 0;
    REQUIRE_OK(hipStreamWaitValue32(stream_, gate_, 1, hipStreamWaitValueEq));
  }

  void expect(int added) const {
    __atomic_store_n(static_cast<int*>(gate_.get()), 1, __ATOMIC_RELEASE);
    persist("synchronize", [&] { return hipStreamSynchronize(stream_); });
    REQUIRE_OK(hipEventSynchronize(event_));
    REQUIRE(std::exchange(sum(), 0) == added);
  }

  // A launch can succeed in spite of a failure, so it goes on until one has met none.
  void launch(int adds, bool behindGate = false) const {
    for (;;) {
      const shortage::Counts before = shortage::failures();
      if (behindGate) closeGate();
      persist("launch", [&] { return hipGraphLaunch(exec_, stream_); });
      expect(adds);
      if (shortage::failures() == before) return;
    }
  }

  // A cooperative launch that is short of memory may wait for itself.
  void launchBehindGate(int adds) const { launch(adds, (extras_ & kCooperative) == 0); }

  test::Graph build(int step);

  const unsigned extras_;
  const bool lasts_;
  test::Owned<void*, hipHostFree> sum_;
  test::Owned<void*, hipHostFree> gate_;
  const test::DeviceArray<int> scratch_{2};
  const test::Event event_ = test::makeEvent();
  hipGraphNode_t first_ = nullptr;  // of the latest graph, as is perLaunch_
  int perLaunch_ = 0;
  hipGraphExec_t exec_ = nullptr;
  hipStream_t stream_ = nullptr;
};

test::Graph Life::build(int step) {
  test::Graph graph = test::makeGraph();
  perLaunch_ = 0;
  const auto addKernel = [&](hipGraph_t to, const std::vector<hipGraphNode_t>& after) {
    perLaunch_ += step;
    return test::addKernel(to, after, add, &sum(), step);
  };
  hipGraphNode_t last = first_ = addKernel(graph, {});
  const auto append = [&](auto call, auto... arguments) {
    hipGraphNode_t before = last;
    REQUIRE_OK(call(&last, graph.get(), &before, 1, arguments...));
  };

  if ((extras_ & kBranches) != 0) {
    last = addKernel(
        graph, {addKernel(graph, {last}), addKernel(graph, {last}), addKernel(graph, {last})});
    const test::Graph child = test::makeGraph();
    addKernel(child, {});
    append(hipGraphAddChildGraphNode, child.get());
  }
  if ((extras_ & kTransfersAndEvents) != 0) {
    const hipMemsetParams fill = {
        .dst = scratch_.data(), .elementSize = 4, .height = 1, .value = unsigned(step), .width = 1};
    append(hipGraphAddMemsetNode, &fill);
    append(hipGraphAddEventWaitNode, event_.get());
    append(hipGraphAddEventRecordNode, event_.get());
    append(hipGraphAddMemcpyNode1D, scratch_.data() + 1, scratch_.data(), sizeof(int),
           hipMemcpyDeviceToDevice);
    append(hipGraphAddEventRecordNode, event_.get());
  }
  if ((extras_ & kHostNode) != 0) {
    const hipHostNodeParams call = {[](void* sum) { *static_cast<int*>(sum) += 100; }, &sum()};
    append(hipGraphAddHostNode, &call);
    perLaunch_ += 100;
  }
  if ((extras_ & kMemoryNodes) != 0) {
    hipMemAllocNodeParams allocation = {.poolProps = {.allocType = hipMemAllocationTypePinned,
                                                      .location = {hipMemLocationTypeDevice, 0}},
                                        .bytesize = 1};
    append(hipGraphAddMemAllocNode, &allocation);
    append(hipGraphAddMemFreeNode, allocation.dptr);
  }
  if ((extras_ & kSecondGpu) != 0) {
    REQUIRE_OK(hipSetDevice(1));
    last = addKernel(graph, {last});
    REQUIRE_OK(hipSetDevice(0));
  }
  if ((extras_ & kConditional) != 0) {
    hipGraphNodeParams params = {.type = hipGraphNodeTypeConditional};
    params.conditional = {.type = hipGraphCondTypeIf, .size = 1};
    REQUIRE_OK(hipGraphConditionalHandleCreate(&params.conditional.handle, graph, 1,
                                               hipGraphCondAssignDefault));
    append([](auto... arguments) { return hipGraphAddNode(arguments...); }, &params);
    addKernel(params.conditional.phGraph_out[0], {});
  }
  if ((extras_ & kCooperative) != 0) {
    last = addKernel(graph, {last});
    const hipKernelNodeAttrValue cooperative = {.cooperative = 1};
    REQUIRE_OK(
        hipGraphKernelNodeSetAttribute(last, hipKernelNodeAttributeCooperative, &cooperative));
  }
  for (int i = (extras_ & kMoreThanARing) != 0 ? 17'000 : 1; i > 0; --i)
    last = addKernel(graph, {last});
  return graph;
}

// Caches fill in the first lives, and a little more whenever a pending signal or a busy channel
// happens to be passed over. Only a leak grows with every life.
void live(unsigned extras) {
  constexpr int kMostLives = 60;
  constexpr int kQuietLives = 4;
  test::requireGpus(2);
  shortage::Counts peak{};
  for (int life = 0, quiet = 0; quiet < kQuietLives; ++life) {
    CAPTURE(life, peak);
    REQUIRE(life < kMostLives);
    shortage::forgetFailures();
    // What is made only once would slip by behind a shortage that ends, so the first one lasts.
    Life(extras, life % 2 == 0).run();
    REQUIRE_OK(hipDeviceSynchronize());
    const shortage::Counts before = peak;
    std::ranges::transform(peak, shortage::outstanding(), peak.begin(), std::ranges::max);
    quiet = peak == before ? quiet + 1 : 0;
  }
  CAPTURE(shortage::failures());
  for (const long failures : shortage::failures()) CHECK(failures > 0);
}

TEST_CASE("chain") { live(0); }
TEST_CASE("branches") { live(kBranches | kSecondGpu); }
TEST_CASE("events") { live(kBranches | kTransfersAndEvents); }
TEST_CASE("host") { live(kHostNode | kTransfersAndEvents); }
TEST_CASE("memory") { live(kMemoryNodes); }
TEST_CASE("conditional") { live(kConditional | kBranches); }
TEST_CASE("cooperative") { live(kCooperative); }
TEST_CASE("long") {
  test::requireGpus(2);
  Life(kMoreThanARing, true).run();
}

}  // namespace
