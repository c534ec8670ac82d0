// Checks schedules against the graph by brute force. The emulator has no caches, so this is where a
// missing fence would show.

#include "graph/schedule/schedule.hpp"

#include <bitset>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <map>
#include <random>

#include "channel/program.hpp"

using namespace hipshot;
using namespace hipshot::graph;
using work::Route;
using Kind = Route::Kind;

namespace {

constexpr size_t kMaxVertices = 512;
using VertexSet = std::bitset<kMaxVertices>;

struct Sample {
  Vertex add(Route route, const std::vector<Vertex>& dependencies) {
    std::vector<hipGraphNode_t> named;
    named.reserve(dependencies.size());
    for (const Vertex dependency : dependencies) named.push_back(handles[dependency - 1]);
    handles.push_back(graph->addNode(hipGraphNodeTypeEmpty, nullptr, named).handle);
    routes.push_back(route);
    return handles.size();
  }

  Vertex addChain(size_t length, std::vector<Vertex> dependencies = {}) {
    while (length-- > 0) dependencies = {add({Kind::Dispatch}, dependencies)};
    return dependencies[0];
  }

  Schedule schedule() {
    GraphVector<const Node*> nodes;
    const Topology topology(*graph, nodes);
    routes.resize(topology.size());
    for (Vertex vertex = 0; vertex < topology.size(); ++vertex) {
      VertexSet& all = ancestors.emplace_back();
      for (const Vertex dependency : topology.dependenciesOf(vertex)) {
        all |= ancestors[dependency];
        all.set(dependency);
      }
    }
    return makeSchedule(topology, routes, 0);
  }

  OwnedGraph graph = Graph::create();
  std::vector<hipGraphNode_t> handles;
  std::vector<Route> routes = {{}};
  std::vector<VertexSet> ancestors;
};

Sample randomSample(unsigned seed) {
  std::mt19937 random(seed);
  Sample sample;
  const size_t devices = 1 + seed % 3;
  const size_t reach = 2 + random() % 40;
  for (size_t count = 1 + random() % (kMaxVertices - 2), i = 0; i < count; ++i) {
    std::vector<Vertex> dependencies;
    for (size_t tries = i == 0 ? 0 : random() % 4; tries > 0; --tries) {
      const Vertex dependency = i - random() % std::min(i, reach);
      if (std::ranges::count(dependencies, dependency) == 0) dependencies.push_back(dependency);
    }
    constexpr std::array kRare = {Kind::Nothing, Kind::Nothing,   Kind::CooperativeDispatch,
                                  Kind::Host,    Kind::EventWait, Kind::EventRecord};
    const size_t pick = random() % (seed % 2 == 0 ? 20 : 200);
    Route route = {pick < kRare.size() ? kRare[pick] : Kind::Dispatch};
    if (route.dispatches()) route.device = random() % devices;
    sample.add(route, dependencies);
  }
  return sample;
}

// Plays the waves in order, and works out what each step is sure to follow and to see.
class Replay {
 public:
  explicit Replay(const Schedule& schedule)
      : before(schedule.steps.size()), sees(schedule.steps.size()), schedule_(schedule) {
    std::vector<Vertex> heads;
    for (const Run& run : schedule.runs) {
      heads.push_back(run.first);
      if (!run.endsWave) continue;
      while (std::ranges::any_of(heads, [this](Vertex& head) { return tryStep(head); })) {
      }
      // Else a packet waits for one of a later wave, or for itself.
      REQUIRE(std::ranges::count(heads, Step::kNone) == std::ssize(heads));
      heads.clear();
    }
  }

  std::vector<VertexSet> before;
  std::vector<VertexSet> sees;  // whose writes
  bool hasImpliedWait = false;

 private:
  // What a lane or the host has come to know.
  struct Knowledge {
    VertexSet finished;
    VertexSet onDevice;  // writes that its own GPU can see
    VertexSet inSystem;  // writes released to the system, which a system acquire makes visible
  };

  bool tryStep(Vertex& head) {
    if (head == Step::kNone) return false;
    const Step& step = schedule_.steps[head];
    const bool onHost = step.kind == Kind::Host;
    std::vector<Vertex> producers;
    for (const uint32_t signal : schedule_.waitsOf(step)) {
      if (producerOf_.contains(signal)) {
        producers.push_back(producerOf_[signal]);
      } else if (step.kind != Kind::EventWait || signal != schedule_.waitsOf(step).back()) {
        return false;
      }
    }

    Knowledge& known = onHost ? host_ : lanes_[{step.lane.device, step.lane.index}];
    known.finished |= host_.finished;
    known.inSystem |= host_.inSystem;
    for (const Vertex producer : producers) {
      hasImpliedWait |= known.finished[producer];
      const Knowledge& theirs = after_[producer];
      known.finished |= theirs.finished;
      known.inSystem |= theirs.inSystem;
      if (!onHost && schedule_.steps[producer].lane.device == step.lane.device) {
        known.onDevice |= theirs.onDevice;
      }
    }
    if (step.lane.device != 0 || step.lane.index != 0 || onHost) REQUIRE(known.finished[0]);
    known.inSystem.set(0);  // The entry stands for what the host wrote before the launch.
    if (step.acquiresSystem || onHost) known.onDevice |= known.inSystem;
    before[head] = known.finished;
    sees[head] = known.onDevice;

    known.finished.set(head);
    if (step.dispatches() || onHost) known.onDevice.set(head);
    if (step.releasesSystem || onHost) known.inSystem |= known.onDevice;
    after_[head] = known;
    if (step.signal != Step::kNone) REQUIRE(producerOf_.emplace(step.signal, head).second);
    head = step.nextInRun;
    return true;
  }

  const Schedule& schedule_;
  std::map<uint32_t, Vertex> producerOf_;
  std::map<Vertex, Knowledge> after_;
  std::map<std::pair<int, int>, Knowledge> lanes_ = {{{0, 0}, {.finished = 1}}};
  Knowledge host_;
};

size_t lanesUsed(const Schedule& schedule) {
  std::bitset<device::QueuePool::kQueues> used;
  for (const Run& run : schedule.runs) used.set(schedule.steps[run.first].lane.index);
  return used.count();
}

}  // namespace

TEST_CASE("each step follows and sees all that it depends on, with no needless wait") {
  const unsigned seed = GENERATE(range(0U, 300U));
  CAPTURE(seed);
  Sample sample = randomSample(seed);
  const Schedule schedule = sample.schedule();
  const Replay replay(schedule);
  CHECK_FALSE(replay.hasImpliedWait);

  VertexSet steps;
  VertexSet writers = 1;
  VertexSet cooperative;
  for (Vertex vertex = 0; vertex < sample.routes.size(); ++vertex) {
    const Route route = sample.routes[vertex];
    steps[vertex] = route.kind != Kind::Nothing;
    if (route.dispatches() || route.kind == Kind::Host) writers.set(vertex);
    cooperative[vertex] = route.kind == Kind::CooperativeDispatch;
  }
  const Vertex exit = sample.routes.size() - 1;
  for (Vertex vertex = 1; vertex <= exit; ++vertex) {
    if (!steps[vertex] && vertex != exit) continue;
    CAPTURE(vertex);
    const VertexSet& ancestors = sample.ancestors[vertex];
    REQUIRE((ancestors & steps & ~replay.before[vertex]).none());
    if (writers[vertex] || vertex == exit) {
      REQUIRE((ancestors & writers & ~replay.sees[vertex]).none());
    }
    if (sample.routes[vertex].dispatches()) {
      REQUIRE(schedule.steps[vertex].lane.device == sample.routes[vertex].device);
    }
    for (Vertex other = 1; other < vertex; ++other) {
      if (!cooperative[vertex] || !cooperative[other]) continue;
      REQUIRE((replay.before[vertex][other] || replay.before[other][vertex]));
    }
  }
  CHECK(schedule.steps[exit].signal == channel::Program::kDoneSignal);
  CHECK(schedule.steps[exit].releasesSystem);

  uint32_t beforeFirstDoorbell = 0;
  for (size_t run = 0; run == 0 || !schedule.runs[run - 1].endsWave; ++run) {
    const bool carriesExit = schedule.steps[exit].run == run && schedule.runs[run].first != exit;
    beforeFirstDoorbell += schedule.runs[run].maxPackets - (carriesExit ? 1 : 0);
  }
  CHECK(beforeFirstDoorbell <= 16);
}

TEST_CASE("a chain takes one lane and no wait, and its first batch is short") {
  Sample sample;
  sample.addChain(200, {sample.add({}, {sample.addChain(200)})});
  const Schedule schedule = sample.schedule();
  CHECK(lanesUsed(schedule) == 1);
  CHECK(schedule.waits.empty());
  CHECK(schedule.runs.front().maxPackets == 16);
  CHECK(schedule.runs.size() == 4);
}

TEST_CASE("independent chains spread over four lanes, and only start and end wait") {
  Sample sample;
  for (int chain = 0; chain < 8; ++chain) sample.addChain(25);
  const Schedule schedule = sample.schedule();
  CHECK(lanesUsed(schedule) == 4);
  CHECK(schedule.waits.size() == 3 + 3);
}

TEST_CASE("a chain that shares a lane moves to one that has gone idle") {
  Sample sample;
  const Vertex fork = sample.addChain(1);
  sample.addChain(1);
  for (int chain = 0; chain < 4; ++chain) sample.addChain(50, {fork});
  const Schedule schedule = sample.schedule();
  std::array<int, device::QueuePool::kQueues> dispatches{};
  for (const Step& step : schedule.steps) dispatches[step.lane.index] += step.dispatches();
  CHECK(std::ranges::max(dispatches) <= 54);
  CHECK(schedule.waits.size() <= 8);
}

TEST_CASE("a fork and join costs two waits, and the join returns to the first lane") {
  Sample sample;
  const Vertex fork = sample.addChain(10);
  const Vertex last = sample.addChain(10, {sample.addChain(8, {fork}), sample.addChain(8, {fork})});
  const Schedule schedule = sample.schedule();
  CHECK(lanesUsed(schedule) == 2);
  CHECK(schedule.waits.size() == 2);
  CHECK(schedule.steps[last].lane.index == 0);
}

TEST_CASE("work that does not need a host step is published before it") {
  Sample sample;
  const Vertex onHost = sample.add({Kind::Host}, {});
  const Vertex unrelated = sample.addChain(300);
  const Schedule schedule = sample.schedule();
  CHECK(schedule.steps[unrelated].run < schedule.steps[onHost].run);
}
