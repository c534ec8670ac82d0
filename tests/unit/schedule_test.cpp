// Checks schedules against the graph by brute force. The emulator has no caches, so this is where a
// missing fence would show.

#include <bitset>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <map>
#include <random>

#include "channel/commands.hpp"
#include "graph/schedule/lesson.hpp"
#include "graph/schedule/scheduler.hpp"

using namespace hipshot;
using namespace hipshot::graph;
using work::Route;
using Kind = Route::Kind;

namespace {

constexpr size_t kMaxVertices = 512;
using VertexSet = std::bitset<kMaxVertices>;

struct Sample {
  Vertex add(Route route, const std::vector<Vertex>& dependencies,
             hipGraphNodeType type = hipGraphNodeTypeHost) {
    std::vector<hipGraphNode_t> named;
    named.reserve(dependencies.size());
    for (const Vertex dependency : dependencies) named.push_back(handles[dependency - 1]);
    handles.push_back(
        graph->addNode(route.kind == Kind::Host ? type : hipGraphNodeTypeEmpty, nullptr, named)
            .handle);
    routes.push_back(route);
    return handles.size();
  }

  Vertex addChain(size_t length, std::vector<Vertex> dependencies = {}) {
    while (length-- > 0) dependencies = {add({Kind::Dispatch}, dependencies)};
    return dependencies[0];
  }

  Schedule schedule(const ScheduleOptions& options = {}) {
    GraphVector<const Node*> nodes;
    const Topology& topology = flattened.emplace(*graph, nodes);
    routes.resize(topology.size());
    for (Vertex vertex = ancestors.size(); vertex < topology.size(); ++vertex) {
      VertexSet& all = ancestors.emplace_back();
      for (const Vertex dependency : topology.dependenciesOf(vertex)) {
        all |= ancestors[dependency];
        all.set(dependency);
      }
    }
    return makeSchedule(topology, routes, options);
  }

  // Empty if there is none.
  Lesson learn(const Schedule& timed, std::span<const Timing> timings,
               std::span<const int8_t> ranks = {}) const {
    if (!flattened) return {};
    return learnFrom(*flattened, timed, timings, ranks, 4).value_or(Lesson{});
  }

  OwnedGraph graph = Graph::create();
  std::vector<hipGraphNode_t> handles;
  std::vector<Route> routes = {{}};
  std::vector<VertexSet> ancestors;
  std::optional<Topology> flattened;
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
    constexpr std::array kRare = {Kind::Nothing,    Kind::Nothing,   Kind::CooperativeDispatch,
                                  Kind::Host,       Kind::EventWait, Kind::EventRecord,
                                  Kind::EngineCopy, Kind::EngineCopy};
    const size_t pick = random() % (seed % 2 == 0 ? 20 : 200);
    Route route = {pick < kRare.size() ? kRare[pick] : Kind::Dispatch};
    if (route.dispatches()) route.device = random() % devices;
    sample.add(route, dependencies,
               random() % 4 == 0 ? hipGraphNodeTypeMemcpy : hipGraphNodeTypeHost);
  }
  return sample;
}

// Plays the stages in order, and works out what each step is sure to follow and to see.
class Replay {
 public:
  explicit Replay(const Schedule& schedule)
      : before(schedule.placements.size()), sees(schedule.placements.size()), schedule_(schedule) {
    std::vector<Vertex> heads;
    for (const BatchLayout& run : schedule.batches) {
      if (!run.isWakeUp) heads.push_back(run.first);
      if (!run.endsStage) continue;
      while (std::ranges::any_of(heads, [this](Vertex& head) { return tryStep(head); })) {
      }
      // Else a packet waits for one of a later stage, or for itself.
      REQUIRE(std::ranges::count(heads, Placement::kNone) == std::ssize(heads));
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
    VertexSet beside;
    VertexSet sinceAcquire;
    std::optional<Vertex> last;
  };

  std::span<const Vertex> awaitedStepsOf(Vertex vertex) const {
    if (schedule_.awaitedSteps.empty()) return {};
    return schedule_.awaitedSteps[vertex];
  }

  // Whichever host steps finish first, `later` is never ready to be published before `earlier` is.
  void requirePublishedFirst(Vertex earlier, Vertex later) {
    VertexSet finished;
    for (const Vertex step : awaitedStepsOf(later)) {
      if (step != Placement::kNone) finished |= after_.at(step).finished;
    }
    for (const Vertex step : awaitedStepsOf(earlier)) {
      if (step != Placement::kNone) REQUIRE(finished[step]);
    }
  }

  bool tryStep(Vertex& head) {
    if (head == Placement::kNone) return false;
    const Placement& step = schedule_.placements[head];
    const bool onHost = step.kind == Kind::Host;
    std::vector<Vertex> producers;
    for (const uint32_t signal : schedule_.waitsOf(step)) {
      if (producerOf_.contains(signal)) {
        producers.push_back(producerOf_[signal]);
      } else if (step.kind != Kind::EventWait || signal != schedule_.waitsOf(step).back()) {
        return false;
      }
    }

    // An engine is no queue, and has no caches: a copy there knows only what it waits for.
    const bool onEngine = step.kind == Kind::EngineCopy;
    // The same goes for a host step, and for the steps that it awaits.
    Knowledge fresh;
    Knowledge& known = onHost || onEngine ? fresh : lanes_[{step.lane.device, step.lane.index}];
    if (known.last) requirePublishedFirst(*known.last, head);
    known.last = head;
    // What ran beside it has not finished, unless its signal gives it the barrier bit.
    const bool overlaps = step.mayOverlap && step.signal == Placement::kNone;
    if (!overlaps) known.beside.reset();
    for (const Vertex awaited : awaitedStepsOf(head)) {
      if (awaited == Placement::kNone) continue;
      known.finished |= after_.at(awaited).finished;
      known.inSystem |= after_.at(awaited).inSystem;
    }
    for (const Vertex producer : producers) {
      requirePublishedFirst(producer, head);
      hasImpliedWait |= known.finished[producer] && !onEngine;
      const Knowledge& theirs = after_[producer];
      known.finished |= theirs.finished;
      known.inSystem |= theirs.inSystem;
      if (const Placement& other = schedule_.placements[producer];
          !onHost && !onEngine && other.kind != Kind::EngineCopy &&
          other.lane.device == step.lane.device) {
        known.onDevice |= theirs.onDevice;
      }
    }
    if (step.lane.device != 0 || step.lane.index != 0 || onHost) REQUIRE(known.finished[0]);
    known.inSystem.set(0);  // The entry stands for what the host wrote before the launch.
    if (step.acquire != SystemAcquire::Never || onHost) known.onDevice |= known.inSystem;
    before[head] = known.finished & ~known.beside;
    // One that may overlap has no acquire of its own, with or without the bit.
    if (!step.mayOverlap) known.sinceAcquire.reset();
    sees[head] = known.onDevice & ~known.sinceAcquire;
    known.beside.set(head);
    known.sinceAcquire.set(head);

    known.finished.set(head);
    if (step.dispatches() || onHost) known.onDevice.set(head);
    if (step.releasesSystem || onHost) known.inSystem |= known.onDevice;
    after_[head] = known;
    if (step.signal != Placement::kNone) REQUIRE(producerOf_.emplace(step.signal, head).second);
    head = step.nextInBatch;
    return true;
  }

  const Schedule& schedule_;
  std::map<uint32_t, Vertex> producerOf_;
  std::map<Vertex, Knowledge> after_;
  std::map<std::pair<int, int>, Knowledge> lanes_ = {{{0, 0}, {.finished = 1}}};
};

size_t lanesUsed(const Schedule& schedule) {
  std::bitset<aql::Lane::kMostPerDevice> used;
  for (const BatchLayout& run : schedule.batches)
    used.set(schedule.placements[run.first].lane.index);
  return used.count();
}

}  // namespace

TEST_CASE("each step follows and sees all that it depends on, with no needless wait") {
  const unsigned seed = GENERATE(range(0U, 300U));
  CAPTURE(seed);
  Sample sample = randomSample(seed);
  const auto lanes = static_cast<uint8_t>(seed % 5 == 0 ? 1 + seed / 5 % 3 : 4);
  const Schedule schedule =
      sample.schedule({.lanesPerDevice = lanes, .overlapsWithinLane = seed % 4 < 2});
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
      REQUIRE(schedule.placements[vertex].lane.device == sample.routes[vertex].device);
      REQUIRE((schedule.placements[vertex].lane.index < lanes) != cooperative[vertex]);
    }
    for (Vertex other = 1; other < vertex; ++other) {
      if (!cooperative[vertex] || !cooperative[other] ||
          sample.routes[vertex] != sample.routes[other])
        continue;
      REQUIRE((replay.before[vertex][other] || replay.before[other][vertex]));
    }
  }
  CHECK(schedule.placements[exit].signal == channel::Commands::kDoneSignal);
  CHECK(schedule.placements[exit].releasesSystem);

  uint32_t beforeFirstDoorbell = 0;
  for (size_t run = 0; run == 0 || !schedule.batches[run - 1].endsStage; ++run) {
    const bool carriesExit =
        schedule.placements[exit].batch == run && schedule.batches[run].first != exit;
    beforeFirstDoorbell += schedule.batches[run].mostPackets - (carriesExit ? 1 : 0);
  }
  CHECK(beforeFirstDoorbell <= 16);
}

TEST_CASE("a chain takes one lane and no wait, and its first batch is short") {
  Sample sample;
  sample.addChain(200, {sample.add({}, {sample.addChain(200)})});
  const Schedule schedule = sample.schedule();
  CHECK(lanesUsed(schedule) == 1);
  CHECK(schedule.waits.empty());
  CHECK(schedule.batches.front().mostPackets == 16);
  CHECK(schedule.batches.size() == 4);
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
  std::array<int, aql::Lane::kMostPerDevice> dispatches{};
  for (const Placement& step : schedule.placements)
    dispatches[step.lane.index] += step.dispatches();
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
  CHECK(schedule.placements[last].lane.index == 0);
}

TEST_CASE("work that does not need a host step is published before it") {
  Sample sample;
  const Vertex onHost = sample.add({Kind::Host}, {});
  const Vertex unrelated = sample.addChain(300);
  const Schedule schedule = sample.schedule();
  CHECK(schedule.placements[unrelated].batch < schedule.placements[onHost].batch);
}

TEST_CASE("a host step holds up only what depends on it") {
  Sample sample;
  const std::array steps = {sample.add({Kind::Host}, {}), sample.add({Kind::Host}, {})};
  const std::array kernels = {sample.addChain(3, {steps[0]}), sample.addChain(3, {steps[1]})};
  const Schedule schedule = sample.schedule();
  constexpr Vertex kNone = Placement::kNone;
  CHECK(schedule.awaitedSteps[steps[1]] == AwaitedSteps{kNone, kNone, kNone, kNone});
  CHECK(schedule.awaitedSteps[kernels[0]] == AwaitedSteps{steps[0], kNone, kNone, kNone});
  CHECK(schedule.awaitedSteps[kernels[1]] == AwaitedSteps{kNone, steps[1], kNone, kNone});
}

TEST_CASE("a pageable copy holds up all that is placed after it, and as a root that is early") {
  Sample sample;
  const Vertex root = sample.addChain(1);
  const Vertex copy = sample.add({Kind::Host}, {}, hipGraphNodeTypeMemcpy);
  const Vertex unrelated = sample.addChain(1, {root});
  CHECK(sample.schedule().awaitedSteps[unrelated][0] == copy);
}

TEST_CASE("chains that come after different host steps still have long batches") {
  Sample sample;
  sample.addChain(1, {sample.add({Kind::Host}, {})});
  const Vertex second = sample.add({Kind::Host}, {});
  for (int chain = 0; chain < 4; ++chain) sample.addChain(100, {second});
  CHECK(sample.schedule().batches.size() <= 10);
}

TEST_CASE("of the branches that leave a vertex, that of the highest rank keeps its lane") {
  Sample sample;
  const Vertex fork = sample.addChain(1);
  const std::array branches = {sample.addChain(1, {fork}), sample.addChain(1, {fork}),
                               sample.addChain(1, {fork})};
  const Vertex chosen = branches[GENERATE(0, 1, 2)];
  std::vector<int8_t> ranks(6, -1);
  ranks[chosen] = 0;
  const Schedule schedule = sample.schedule({.ranks = ranks});
  CHECK(schedule.placements[chosen].lane.index == 0);
  CHECK(lanesUsed(schedule) == 3);
}

TEST_CASE("independent neighbours on one lane may overlap, on GPUs that can") {
  Sample sample;
  const Vertex fork = sample.addChain(1);
  const std::vector branches = {sample.addChain(1, {fork}), sample.addChain(1, {fork}),
                                sample.addChain(1, {fork})};
  sample.addChain(2, branches);
  const bool canOverlap = GENERATE(false, true);
  const Schedule schedule =
      sample.schedule({.lanesPerDevice = 1, .overlapsWithinLane = canOverlap});
  for (Vertex vertex = 0; vertex < schedule.placements.size(); ++vertex) {
    CAPTURE(vertex);
    CHECK(schedule.placements[vertex].mayOverlap ==
          (canOverlap && (vertex == branches[1] || vertex == branches[2])));
  }
}

TEST_CASE("a lesson folds what ran in turn, and keeps apart what ran at once") {
  Sample sample;
  const Vertex fork = sample.addChain(1);
  const Vertex a = sample.addChain(1, {fork});
  const Vertex b = sample.addChain(1, {fork});
  const Vertex c = sample.addChain(1, {fork});
  const Vertex join = sample.addChain(1, {a, b, c});
  const Schedule timed = sample.schedule({.timesDispatches = true});
  const auto timing = [&](Interval ofA, Interval ofB, Interval ofC) {
    Timing all(timed.placements.size());
    all[fork] = {1, 2};
    all[a] = ofA;
    all[b] = ofB;
    all[c] = ofC;
    all[join] = {900, 901};
    return all;
  };
  const Timing inTurn = timing({50, 60}, {30, 40}, {10, 20});
  const Timing atOnce = timing({10, 20}, {15, 80}, {100, 110});
  Lesson lesson;
  std::vector<int8_t> ranks;
  const auto learn = [&](const std::vector<Timing>& timings) {
    lesson = sample.learn(timed, timings, ranks);
    REQUIRE_FALSE(lesson.order.empty());
    return sample.schedule({.learntOrder = lesson.order, .learntLanes = lesson.lanes});
  };

  SECTION("in the order seen, also if they once overlapped by chance") {
    const Schedule learnt = learn({atOnce, inTurn, inTurn});
    CHECK(learnt.waits.empty());
    CHECK(lesson.order == GraphVector<Vertex>{0, fork, c, b, a, join, join + 1});
  }
  SECTION("priority counts for more than weight, and the origin stream for less") {
    const bool hasPriority = GENERATE(false, true);
    ranks.assign(timed.placements.size(), rankOf(0, true));
    ranks[a] = rankOf(hasPriority ? -1 : 0, hasPriority);
    CHECK(learn({atOnce, atOnce, atOnce}).placements[hasPriority ? a : b].lane.index == 0);
  }
  SECTION("the heavier of two that overlap gets lane 0, and so does one that met neither") {
    const Schedule learnt =
        GENERATE(false, true) ? learn({inTurn, inTurn, atOnce}) : learn({atOnce, atOnce, inTurn});
    CHECK(learnt.placements[a].lane.index == 1);
    CHECK(learnt.placements[b].lane.index == 0);
    CHECK(learnt.placements[c].lane.index == 0);
    CHECK(learnt.waits.size() == 2);
  }
}

TEST_CASE("a lesson puts no untimed copy between two kernels that ran at once") {
  Sample sample;
  const Vertex first = sample.addChain(1);
  const Vertex second = sample.addChain(1);
  const Vertex copy = sample.add({Kind::EngineCopy}, {first});
  const Schedule timed = sample.schedule({.timesDispatches = true});
  Timing timing(timed.placements.size());
  timing[first] = {10, 30};
  timing[second] = {20, 30};
  const Lesson lesson = sample.learn(timed, {&timing, 1});
  CHECK(lesson.order == GraphVector<Vertex>{0, first, second, copy, copy + 1});
}
