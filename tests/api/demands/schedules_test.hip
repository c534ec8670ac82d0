// The packets of a relaunched graph, and the queues that its branches get.

#include <array>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>
#include <set>

#include "demands.hpp"

using namespace test;

namespace {

constexpr unsigned kLaunchesToLearn = 32;
constexpr unsigned kRounds = 20;
constexpr unsigned kManyLaunches = 1000;

void launch(hipGraphExec_t exec, hipStream_t stream, unsigned times = 1) {
  for (unsigned i = 0; i < times; ++i) REQUIRE_OK(hipGraphLaunch(exec, stream));
  REQUIRE_OK(hipStreamSynchronize(stream));
}

void learn(hipGraphExec_t exec, hipStream_t stream) {
  for (unsigned i = 0; i < kLaunchesToLearn; ++i) launch(exec, stream);
}

HipshotEmulatorCounters countRounds(const char* work, hipGraphExec_t exec, hipStream_t stream) {
  const HipshotEmulatorCounters counts = countDuring([&] { launch(exec, stream, kRounds); });
  printDemands(work, counts, kRounds);
  return counts;
}

// Stock has more.
void checkBarriers(const HipshotEmulatorCounters& counts, uint64_t eachRound) {
  if (runsOnStock()) {
    CHECK(counts.barriers > eachRound * kRounds);
  } else {
    CHECK(counts.barriers == eachRound * kRounds);
  }
}

constexpr void absorb(unsigned* to, const unsigned* from, unsigned count, unsigned salt) {
  for (unsigned i = 0; i < count; ++i) salt += from[i];
  *to = withDigit(*to, salt);
}

__global__ void absorbOnGpu(unsigned* to, const unsigned* from, unsigned count, unsigned salt) {
  absorb(to, from, count, salt);
}

// Stages of short kernels. Each kernel has a word, into which it absorbs those of the stage before.
class Stages {
 public:
  // The stages have those numbers of kernels.
  explicit Stages(const std::vector<unsigned>& widths)
      : words_(std::reduce(widths.begin(), widths.end())) {
    unsigned before = 0;
    for (const unsigned width : widths) {
      const auto start = static_cast<unsigned>(kernels_.size());
      for (unsigned branch = 0; branch < width; ++branch) {
        kernels_.push_back({start - before, before, start + branch + 1, branch});
      }
      before = width;
    }
    expected_.resize(kernels_.size());
  }

  size_t size() const { return kernels_.size(); }
  unsigned* words() const { return words_.data(); }

  std::vector<hipGraphNode_t> addTo(hipGraph_t graph) const {
    std::vector<hipGraphNode_t> nodes;
    for (const Kernel& kernel : kernels_) {
      const auto first = nodes.begin() + kernel.first;
      nodes.push_back(addKernel(graph, {first, first + kernel.count}, absorbOnGpu,
                                words() + nodes.size(), words() + kernel.first, kernel.count,
                                kernel.salt));
    }
    return nodes;
  }

  // A stage's first kernel goes to the first stream, from which the others fork.
  void enqueue(const std::array<Stream, 3>& streams) const {
    const Event fork = makeEvent(hipEventDisableTiming);
    const Event join = makeEvent(hipEventDisableTiming);
    for (size_t index = 0; index < size(); ++index) {
      const Kernel& kernel = kernels_[index];
      hipStream_t stream = streams.at(kernel.branch);
      REQUIRE_OK(kernel.branch == 0 ? hipEventRecord(fork, stream)
                                    : hipStreamWaitEvent(stream, fork, 0));
      absorbOnGpu<<<1, 1, 0, stream>>>(words() + index, words() + kernel.first, kernel.count,
                                       kernel.salt);
      if (kernel.branch == 0) continue;
      REQUIRE_OK(hipEventRecord(join, stream));
      REQUIRE_OK(hipStreamWaitEvent(streams[0], join, 0));
    }
  }

  void setSalt(hipGraphExec_t exec, hipGraphNode_t node, size_t index, unsigned salt) {
    Kernel& kernel = kernels_[index];
    kernel.salt = salt;
    const KernelParams edit(absorbOnGpu, words() + index, words() + kernel.first, kernel.count,
                            salt);
    REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, node, &edit.params));
  }

  // The words after that many more launches.
  const std::vector<unsigned>& expect(unsigned launches) {
    for (size_t i = 0; i < launches * size(); ++i) {
      const Kernel& kernel = kernels_[i % size()];
      absorb(&expected_[i % size()], &expected_[kernel.first], kernel.count, kernel.salt);
    }
    return expected_;
  }

  void check(unsigned launches) { CHECK(words_.read() == expect(launches)); }

 private:
  struct Kernel {
    unsigned first;  // of the words that it absorbs
    unsigned count;
    unsigned salt;
    unsigned branch;
  };

  DeviceArray<unsigned> words_;
  std::vector<Kernel> kernels_;
  std::vector<unsigned> expected_;
};

// One kernel, and then the stages over and over.
std::vector<unsigned> repeated(const std::vector<unsigned>& widths, unsigned times) {
  std::vector<unsigned> all = {1};
  for (unsigned i = 0; i < times; ++i) all.insert(all.end(), widths.begin(), widths.end());
  return all;
}

struct Meeting {
  unsigned arrivals;
  unsigned missed;
};

// Waits until all parties are here. If they cannot come, it gives up, and so do all after it.
__device__ void meet(Meeting* meeting, unsigned parties) {
  constexpr unsigned kPatience = 1U << 25;
  const unsigned complete = (atomicAdd(&meeting->arrivals, 1) / parties + 1) * parties;
  for (unsigned tries = 0; atomicAdd(&meeting->arrivals, 0) < complete; ++tries) {
    if (tries == kPatience || atomicAdd(&meeting->missed, 0) != 0) {
      atomicAdd(&meeting->missed, 1);
      return;
    }
  }
}

__global__ void meetOthers(Meeting* meeting, unsigned parties) { meet(meeting, parties); }

// Of two that meet, the heavy one goes on for longer than the other took, however busy the machine
// is that emulates them.
__global__ void race(Meeting* meeting, unsigned long long* lightTicks, bool isHeavy,
                     const void** queue) {
  constexpr unsigned long long kMarginTicks = 200'000;
  const unsigned long long start = wall_clock64();
  *queue = ownQueue();
  meet(meeting, 2);
  if (!isHeavy) atomicExch(lightTicks, wall_clock64() - start);
  meet(meeting, 2);
  if (!isHeavy) return;
  const unsigned long long end = wall_clock64() + atomicAdd(lightTicks, 0) + kMarginTicks;
  while (static_cast<unsigned long long>(wall_clock64()) < end) {
  }
}

struct Crowd {
  unsigned running;
  unsigned most;
};

__global__ void toil(Crowd* crowd, const unsigned* steps) {
  atomicMax(&crowd->most, atomicAdd(&crowd->running, 1) + 1);
  for (unsigned left = *steps; left != 0; --left) asm volatile("s_nop 0");
  atomicSub(&crowd->running, 1);
}

// A short kernel, the branches that `addBranch` adds after it, and another short kernel.
template <class AddBranch>
Graph makeFork(unsigned* value, unsigned branches, AddBranch addBranch) {
  Graph graph = makeGraph();
  const std::vector root = {addKernel(graph, {}, appendDigit, value, 1)};
  std::vector<hipGraphNode_t> ends(branches);
  for (unsigned branch = 0; branch < branches; ++branch) {
    ends[branch] = addBranch(graph.get(), root, branch);
  }
  addKernel(graph, ends, appendDigit, value, 2);
  return graph;
}

// Which of two branches has the launching stream's queue in the next launch. They report their
// queues in the first two of the three `queues`.
size_t branchOnOwnQueue(hipGraphExec_t exec, hipStream_t stream,
                        const DeviceArray<const void*>& queues) {
  reportQueue<<<1, 1, 0, stream>>>(queues.data() + 2);
  launch(exec, stream);
  const std::vector<const void*> seen = queues.read();
  REQUIRE(seen[0] != seen[1]);
  return std::ranges::find(seen, seen[2]) - seen.begin();
}

}  // namespace

__global__ void test::reportQueue(const void** queue) { *queue = ownQueue(); }

TEST_CASE("short kernels come to need no barrier, and one system fence", "[stock]") {
  const auto [work, widths] = GENERATE(table<const char*, std::vector<unsigned>>({
      {"chain of 20", repeated({1}, 19)},
      {"diamond", repeated({2, 1}, 1)},
      {"30 forks of three", repeated({3, 1}, 30)},
  }));
  CAPTURE(work);
  Stages stages(widths);
  const Graph graph = makeGraph();
  stages.addTo(graph);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  learn(exec, stream);
  const HipshotEmulatorCounters counts = countRounds(work, exec, stream);
  stages.check(kLaunchesToLearn + kRounds);
  CHECK(dispatchesOf(counts) == stages.size() * kRounds);
  checkBarriers(counts, 0);
  if (runsOnStock()) return;
  CHECK(counts.systemAcquires == 1);  // after the wait before the first round
  CHECK(counts.systemReleases <= kRounds);
}

TEST_CASE("a captured decode step with side streams comes to need no barrier", "[stock]") {
  // A layer has three projections, attention, a norm, two more projections and their product.
  Stages stages(repeated({3, 1, 1, 2, 1}, 4));
  const HostArray<unsigned> token;
  const std::array streams = {makeStream(), makeStream(), makeStream()};
  Graph graph;
  REQUIRE_OK(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
  stages.enqueue(streams);
  REQUIRE_OK(hipMemcpyAsync(token.data(), stages.words() + stages.size() - 1, sizeof(unsigned),
                            hipMemcpyDeviceToHost, streams[0]));
  REQUIRE_OK(hipStreamEndCapture(streams[0], graph.out()));
  const Exec exec = instantiate(graph);
  for (unsigned step = 0; step < kLaunchesToLearn; ++step) {
    launch(exec, streams[0]);
    CHECK(*token.data() == stages.expect(1).back());
  }
  const HipshotEmulatorCounters counts = countRounds("decode step", exec, streams[0]);
  stages.check(kRounds);
  checkBarriers(counts, 0);
  if (!runsOnStock()) CHECK(counts.systemAcquires + counts.systemReleases <= kRounds + 1);
}

TEST_CASE("long branches keep their queues, and overlap after many launches", "[stock]") {
  constexpr unsigned kBranches = 4;
  // The emulator holds a queue back for far less than the first takes. The second is still too long
  // for it to pass as short.
  constexpr unsigned kVeryLong = 100'000;
  constexpr unsigned kLong = 1000;
  const DeviceArray<unsigned> value;
  const DeviceArray<Crowd> crowd;
  const HostArray<unsigned> steps;
  const Exec exec = instantiate(
      makeFork(value.data(), kBranches, [&](hipGraph_t graph, const auto& root, unsigned) {
        return addKernel(graph, root, toil, crowd.data(), steps.data());
      }));
  const Stream stream = makeStream();
  // Behind the gate, no branch can start before a busy host has published the others.
  const auto launchVeryLong = [&] {
    *steps.data() = kVeryLong;
    Gate gate(stream);
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    gate.open();
    REQUIRE_OK(hipStreamSynchronize(stream));
    *steps.data() = kLong;
  };
  for (unsigned i = 0; i < 8; ++i) launchVeryLong();
  learn(exec, stream);
  checkBarriers(countRounds("four long branches", exec, stream), kBranches);
  if (runsOnStock()) return;

  launch(exec, stream, kManyLaunches);
  REQUIRE_OK(hipMemsetAsync(crowd.data(), 0, crowd.bytes(), stream));
  launchVeryLong();
  CHECK(crowd.read()[0].most == kBranches);
}

TEST_CASE("branches that wait for each other still meet after many launches") {
  skipOnStock(kOwnDemands);
  const unsigned parties = GENERATE(2, 4);
  const DeviceArray<unsigned> value;
  const DeviceArray<Meeting> meeting;
  const Exec exec = instantiate(
      makeFork(value.data(), parties, [&](hipGraph_t graph, const auto& root, unsigned) {
        return addKernel(graph, root, meetOthers, meeting.data(), parties);
      }));
  const Stream stream = makeStream();
  learn(exec, stream);
  launch(exec, stream, kManyLaunches);
  CHECK(meeting.read()[0].arrivals == parties * (kLaunchesToLearn + kManyLaunches));
  CHECK(meeting.read()[0].missed == 0);
}

TEST_CASE("the origin stream's branch has the launching queue, unless priority says otherwise") {
  skipOnStock(kOwnDemands);
  const bool usesPriority = GENERATE(false, true);
  const bool sideIsFirst = GENERATE(false, true);
  CAPTURE(usesPriority, sideIsFirst);
  const DeviceArray<unsigned> value;
  const DeviceArray<const void*> queues(3);
  int least = 0;
  int greatest = 0;
  REQUIRE_OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  std::array<Stream, 2> streams = {makeStream(), Stream()};
  const auto& [origin, side] = streams;
  REQUIRE_OK(hipStreamCreateWithPriority(streams[1].out(), hipStreamNonBlocking, greatest));
  const Event event = makeEvent(hipEventDisableTiming);

  Graph graph;
  REQUIRE_OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  appendDigit<<<1, 1, 0, origin>>>(value.data(), 1);
  REQUIRE_OK(hipEventRecord(event, origin));
  REQUIRE_OK(hipStreamWaitEvent(side, event, 0));
  for (const bool isSide : {sideIsFirst, !sideIsFirst}) {
    reportQueue<<<1, 1, 0, isSide ? side : origin>>>(queues.data() + (isSide ? 1 : 0));
  }
  REQUIRE_OK(hipEventRecord(event, side));
  REQUIRE_OK(hipStreamWaitEvent(origin, event, 0));
  appendDigit<<<1, 1, 0, origin>>>(value.data(), 2);
  REQUIRE_OK(hipStreamEndCapture(origin, graph.out()));

  Exec exec;
  REQUIRE_OK(hipGraphInstantiateWithFlags(
      exec.out(), graph, usesPriority ? hipGraphInstantiateFlagUseNodePriority : 0));
  CHECK(branchOnOwnQueue(exec, origin, queues) == (usesPriority ? 1 : 0));
}

TEST_CASE("the heaviest branch comes to have the launching queue, unless priority says otherwise") {
  skipOnStock(kOwnDemands);
  const unsigned heavy = GENERATE(0, 1);
  const bool usesPriority = GENERATE(false, true);
  CAPTURE(heavy, usesPriority);
  const DeviceArray<unsigned> value;
  const DeviceArray<Meeting> meeting;
  const DeviceArray<unsigned long long> lightTicks;
  const DeviceArray<const void*> queues(3);
  const Graph graph =
      makeFork(value.data(), 2, [&](hipGraph_t fork, const auto& root, unsigned branch) {
        hipGraphNode_t node = addKernel(fork, root, race, meeting.data(), lightTicks.data(),
                                        branch == heavy, queues.data() + branch);
        hipKernelNodeAttrValue urgent{};
        urgent.priority = branch == heavy ? 0 : -1;
        REQUIRE_OK(hipGraphKernelNodeSetAttribute(node, hipKernelNodeAttributePriority, &urgent));
        return node;
      });
  Exec exec;
  REQUIRE_OK(hipGraphInstantiateWithFlags(
      exec.out(), graph, usesPriority ? hipGraphInstantiateFlagUseNodePriority : 0));
  const Stream stream = makeStream();
  learn(exec, stream);
  CHECK(branchOnOwnQueue(exec, stream, queues) == (usesPriority ? 1 - heavy : heavy));
}

TEST_CASE("new arguments keep a lesson, and kernels that wait for each other end it") {
  skipOnStock(kOwnDemands);
  Stages diamond({1, 2, 1});
  const DeviceArray<Meeting> meeting;
  const Graph graph = makeGraph();
  const std::vector<hipGraphNode_t> nodes = diamond.addTo(graph);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  learn(exec, stream);
  diamond.check(kLaunchesToLearn);
  for (unsigned edit = 0; edit < kRounds; ++edit) {
    diamond.setSalt(exec, nodes[edit % nodes.size()], edit % nodes.size(), 100 + edit);
    CHECK(countDuring([&] { launch(exec, stream); }).barriers == 0);
    diamond.check(1);
  }

  const KernelParams waiting(meetOthers, meeting.data(), 2);
  REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, nodes[1], &waiting.params));
  REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, nodes[2], &waiting.params));
  learn(exec, stream);
  CHECK(meeting.read()[0].arrivals == 2 * kLaunchesToLearn);
  CHECK(meeting.read()[0].missed == 0);
}

TEST_CASE("with HIPSHOT_LEARN=off, every launch has the packets of the first", "[.unlearnt]") {
  Stages diamond({1, 2, 1});
  const Graph graph = makeGraph();
  diamond.addTo(graph);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  std::set<uint64_t> signals;
  for (unsigned i = 0; i < 2 * kLaunchesToLearn; ++i) {
    const HipshotEmulatorCounters counts = countDuring([&] { launch(exec, stream); });
    CHECK(counts.barriers == 2);
    signals.insert(counts.signals);
  }
  CHECK(signals.size() == 1);
  diamond.check(2 * kLaunchesToLearn);
}
