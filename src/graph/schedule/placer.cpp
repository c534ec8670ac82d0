#include "graph/schedule/placer.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

#include "channel/commands.hpp"

namespace hipshot::graph {
namespace {

using channel::Commands;
using work::Route;
using Kind = Route::Kind;
using Bound = Topology::Bound;

// By vertex, the longest chain that depends on it and on nothing else.
GraphVector<uint32_t> chainsAfter(const Topology& topology, std::span<const Vertex> order) {
  GraphVector<uint32_t> lengths(topology.size());
  for (size_t position = order.size(); position-- > 0;) {
    const std::span dependencies = topology.dependenciesOf(order[position]);
    if (dependencies.size() != 1) continue;
    lengths[dependencies[0]] = std::max(lengths[dependencies[0]], lengths[order[position]] + 1);
  }
  return lengths;
}

// Assigns lanes and waits, with vector clocks. A vertex's time is its position in the order,
// from 1. A clock holds, for each lane, the time of the latest vertex there that is known to have
// finished. A wait for what the clock already shows is implied, and dropped.
//
// Besides its ordinary lanes, a device may have the cooperative queue as a lane, and lanes of
// copies on engines. Those are no queues, so each of their copies waits for the one before it.
// The host has lanes too. Its steps have no signals: what needs one is published after it.
//
// `kLanes` is the number of all lanes, or std::dynamic_extent.
template <size_t kLanes>
class Placer {
 public:
  Placer(const Topology& topology, std::span<const Route> routes, std::span<const Vertex> order,
         const ScheduleOptions& options, Schedule& schedule)
      : topology_(topology),
        routes_(routes),
        order_(order),
        options_(options),
        schedule_(schedule) {
    firstLanes_.fill(kNoLanes);
    addLanes({Kind::Dispatch, options.homeDevice});
    for (const Route& route : routes) {
      if (route.dispatches() && firstLaneFor(route) == kNoLanes) addLanes(route);
      if (route.kind == Kind::Host && firstHostLane_ == kNoLanes) addHostLanes();
    }
    clocks_.resize((topology.size() + lanes_.size() + 1) * lanes_.size());
  }

  void placeAll() {
    for (now_ = 1; now_ <= order_.size(); ++now_) place(order_[now_ - 1]);
  }

 private:
  using Time = uint32_t;
  using Clock = std::span<Time, kLanes>;
  static constexpr uint16_t kNoLanes = UINT16_MAX;

  static constexpr size_t kKindsOfLanes = 3;

  struct LaneState {
    aql::Lane lane;
    uint8_t siblings;  // how many of its kind its device has
    bool isEngine;
    // Memory may have changed, before the launch or in a pause, and no dispatch that this lane
    // has waited for has acquired since.
    SystemAcquire owed = SystemAcquire::AtEntry;
    Time last = 0;
    // The first of the latest dispatches, if they may run side by side and others may join them.
    Time firstOverlapping = 0;
    uint32_t vertices = 0;
  };

  // A conditional node whose merge is still to come. Any body may be skipped, so each one, and the
  // merge, starts from what was known at the node.
  struct Fork {
    Vertex vertex;
    size_t lane;
    GraphVector<LaneState> lanes;
    GraphVector<Time> clocks;  // of the lanes and the pauses
  };

  uint16_t& firstLaneFor(Route route) {
    return firstLanes_[route.device * kKindsOfLanes + static_cast<size_t>(route.kind) -
                       static_cast<size_t>(Kind::Dispatch)];
  }

  void addLanes(Route route) {
    firstLaneFor(route) = lanes_.size();
    if (route.kind == Kind::CooperativeDispatch) {
      return lanes_.push_back({{route.device, aql::Lane::kCooperative}, 1, false});
    }
    // A copy that no engine takes runs as a kernel on lane 0.
    const bool isEngine = route.kind == Kind::EngineCopy;
    const uint8_t count = isEngine ? aql::Lane::kMostOrdinary : options_.lanesPerDevice;
    lanes_.reserve(lanes_.size() + count);
    for (uint8_t index = 0; index < count; ++index) {
      lanes_.push_back({{route.device, isEngine ? uint8_t{0} : index}, count, isEngine});
    }
  }

  void addHostLanes() {
    firstHostLane_ = lanes_.size();
    for (uint8_t index = 0; index < channel::kHostLanes; ++index) {
      lanes_.push_back({{options_.homeDevice, index}, channel::kHostLanes, false});
    }
    schedule_.awaitedSteps.resize(topology_.size());
  }

  size_t laneCount() const { return kLanes != std::dynamic_extent ? kLanes : lanes_.size(); }
  Clock clock(size_t index) { return Clock(&clocks_[index * laneCount()], laneCount()); }
  Clock clockOfLane(size_t lane) { return clock(topology_.size() + lane); }
  Clock clockOfPauses() { return clockOfLane(laneCount()); }
  Vertex vertexAt(Time time) const { return order_[time - 1]; }

  static void merge(Clock into, Clock other) {
    for (size_t lane = 0; lane < into.size(); ++lane)
      into[lane] = std::max(into[lane], other[lane]);
  }

  void place(Vertex vertex) {
    const Route route = routes_[vertex];
    const Clock needed = clock(vertex);
    for (const Vertex dependency : topology_.dependenciesOf(vertex))
      merge(needed, clock(dependency));
    if (lastPause_ != 0) merge(needed, clockOfPauses());
    // One conditional node at a time is open.
    if (route.kind == Kind::Branch) merge(needed, clock(std::exchange(lastFork_, vertex)));

    Placement& placed = schedule_.placements[vertex];
    placed.kind = route.kind;
    placed.firstWait = schedule_.waits.size();
    if (route.dispatches()) {
      placeDispatch(vertex, placed, needed);
    } else if (route.kind == Kind::Host) {
      placeOnHost(vertex, placed, needed);
    } else if (route.kind == Kind::Branch) {
      openFork(vertex, placed, needed);
    } else if (route.kind != Kind::Nothing) {
      needAllHostSteps(needed);
      placeOnLane(placed, chooseLane(0, needed), needed);
      bindEvent(vertex, placed);
    } else if (vertex == topology_.root().entry) {
      placeOnLane(placed, 0, needed);
    } else if (vertex == topology_.root().exit) {
      placeOnLane(placed, 0, needed);
      acquire(placed, lanes_[0].owed);
      placed.releasesSystem = true;
      placed.signal = Commands::kDoneSignal;
    } else if (!forks_.empty()) {
      placeInFork(vertex, placed, needed);
    }
    placed.waitCount = schedule_.waits.size() - placed.firstWait;
  }

  static void acquire(Placement& placed, SystemAcquire least) {
    if (least > placed.acquire) placed.acquire = least;
  }

  void placeDispatch(Vertex vertex, Placement& placed, Clock needed) {
    const Route route = routes_[vertex];
    const bool isOrdinary = route.kind == Kind::Dispatch;
    const size_t firstLane = firstLaneFor(route);
    const size_t index = isOrdinary && !options_.learntLanes.empty()
                             ? firstLane + options_.learntLanes[vertex]
                             : chooseLane(firstLane, needed);
    LaneState& lane = lanes_[index];
    const Time firstOverlapping = lane.firstOverlapping;
    const bool isIndependent = needed[index] < firstOverlapping;
    placeOnLane(placed, index, needed);
    acquire(placed, std::exchange(lane.owed, SystemAcquire::Never));
    if (options_.timesDispatches) signalOf(placed);
    if (isOrdinary && options_.overlapsWithinLane && route.device == options_.homeDevice) {
      placed.mayOverlap = isIndependent && !route.followsRelease &&
                          placed.acquire == SystemAcquire::Never &&
                          schedule_.waits.size() == placed.firstWait;
      lane.firstOverlapping = placed.mayOverlap ? firstOverlapping : now_;
    }
  }

  // Best is a lane whose vertices all precede this one anyway; then the fewest waits; then, if it
  // must queue behind unrelated work, the least of that.
  size_t chooseLane(size_t firstLane, Clock needed) {
    const auto costOf = [&](size_t lane) {
      const Clock known = clockOfLane(lane);
      uint32_t waits = 0;
      for (size_t other = 0; other < known.size(); ++other) waits += needed[other] > known[other];
      const bool isBusy = lanes_[lane].last > needed[lane];
      return std::tuple(isBusy, waits, isBusy ? lanes_[lane].vertices : 0);
    };
    size_t best = firstLane;
    auto leastCost = costOf(best);
    constexpr decltype(leastCost) kFree{};
    for (size_t lane = firstLane + 1;
         lane < firstLane + lanes_[firstLane].siblings && leastCost != kFree; ++lane) {
      if (const auto cost = costOf(lane); cost < leastCost) {
        best = lane;
        leastCost = cost;
      }
    }
    return std::get<0>(leastCost) ? idleLaneFor(firstLane).value_or(best) : best;
  }

  // A chain that shares its lane takes twice as long, so it pays a wait for one that others have
  // left. Other vertices would gain less than their waits cost.
  std::optional<size_t> idleLaneFor(size_t firstLane) {
    constexpr uint32_t kLeastChain = 5;
    constexpr Time kIdleTime = 8;
    const auto lanes = std::span(lanes_).subspan(firstLane, lanes_[firstLane].siblings);
    const auto idlest = std::ranges::min_element(lanes, {}, &LaneState::last);
    if (idlest->last + kIdleTime > now_) return std::nullopt;
    if (chainAfter_.empty()) chainAfter_ = chainsAfter(topology_, order_);
    if (chainAfter_[vertexAt(now_)] < kLeastChain) return std::nullopt;
    return firstLane + (idlest - lanes.begin());
  }

  void placeOnLane(Placement& placed, size_t index, Clock needed) {
    LaneState& lane = lanes_[index];
    const Clock known = clockOfLane(index);
    placed.lane = lane.lane;
    if (lane.isEngine && lane.last != 0) {
      schedule_.waits.push_back(signalOf(schedule_.placements[vertexAt(lane.last)]));
    }
    // Engines, the host and other GPUs do not share this one's caches.
    waitForMissing(known, needed, [&](Placement& producer, Time time) {
      if (lane.isEngine || producer.kind == Kind::EngineCopy || producer.kind == Kind::Host ||
          producer.lane.device != placed.lane.device) {
        producer.releasesSystem = true;
        placed.acquire = SystemAcquire::Always;
      } else if (producer.dispatches() && time > lastPause_) {
        lane.owed = SystemAcquire::Never;
      }
    });
    if (lane.isEngine) {
      placed.acquire = SystemAcquire::Always;
      placed.releasesSystem = true;
    }
    append(index, needed);
  }

  // Makes the vertex the last of the lane, which has waited for all that it needs.
  [[gnu::always_inline]] void append(size_t index, Clock needed) {
    LaneState& lane = lanes_[index];
    const Clock known = clockOfLane(index);
    for (size_t host = 0; firstHostLane_ != kNoLanes && host < channel::kHostLanes; ++host) {
      const Time step = known[firstHostLane_ + host];
      schedule_.awaitedSteps[vertexAt(now_)][host] = step != 0 ? vertexAt(step) : Placement::kNone;
    }
    known[index] = lane.last = now_;
    lane.firstOverlapping = 0;
    ++lane.vertices;
    std::ranges::copy(known, needed.begin());
  }

  uint32_t signalOf(Placement& producer) {
    if (producer.signal == Placement::kNone) producer.signal = schedule_.signalCount++;
    return producer.signal;
  }

  void placeOnHost(Vertex vertex, Placement& placed, Clock needed) {
    const size_t index = chooseLane(firstHostLane_, needed);
    placed.lane = lanes_[index].lane;
    waitForMissing(clockOfLane(index), needed, [](Placement& producer, Time /*time*/) {
      producer.releasesSystem = true;
      producer.wakesHost = producer.kind != Kind::Host;
    });
    append(index, needed);
    // Steps that are no host functions may run kernels in the stream's queue, which later work
    // could block. A graph with branches is published in order anyway.
    if (topology_.typeOf(vertex) != hipGraphNodeTypeHost || topology_.hasConditions()) {
      pausePublishingFor(needed);
    }
  }

  // Event nodes are published in their order, since one may wait for what another records.
  void needAllHostSteps(Clock needed) {
    for (size_t host = 0; firstHostLane_ != kNoLanes && host < channel::kHostLanes; ++host) {
      merge(needed, clockOfLane(firstHostLane_ + host));
    }
  }

  // Whatever comes later in the order is published after that has `finished`, and so knows it.
  void pausePublishingFor(Clock finished) {
    merge(clockOfPauses(), finished);
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      merge(clockOfLane(lane), clockOfPauses());
      lanes_[lane].owed = SystemAcquire::Always;
    }
    lastPause_ = now_;
  }

  // Whoever reads the condition, host or kernel, does so once the vertex has finished.
  void testAfter(Placement& placed, Clock finished) {
    placed.signal = schedule_.signalCount++;
    placed.releasesSystem = placed.wakesHost = true;
    pausePublishingFor(finished);
  }

  std::span<Time> clocksOfLanesAndPauses() {
    return {clockOfLane(0).data(), std::to_address(clocks_.end())};
  }

  void openFork(Vertex vertex, Placement& placed, Clock needed) {
    const size_t lane = chooseLane(0, needed);
    placeOnLane(placed, lane, needed);
    testAfter(placed, needed);
    const std::span<Time> known = clocksOfLanesAndPauses();
    forks_.push_back({vertex, lane, lanes_, {known.begin(), known.end()}});
  }

  void placeInFork(Vertex vertex, Placement& placed, Clock needed) {
    const Bound bound = topology_.boundOf(vertex);
    if (bound == Bound::None || bound == Bound::Exit) return;
    const Fork& fork = forks_.back();
    placeOnLane(placed, fork.lane, needed);
    if (bound == Bound::Merge) {
      lastFork_ = vertex;
      return forks_.pop_back();
    }
    if (bound == Bound::LoopExit) testAfter(placed, needed);
    lanes_ = fork.lanes;
    std::ranges::copy(fork.clocks, clocksOfLanesAndPauses().begin());
    std::ranges::copy(clock(fork.vertex), needed.begin());
    lastPause_ = now_;
    lastFork_ = fork.vertex;
  }

  // Adds waits until `known` covers `needed`. The latest vertex goes first, as it may imply others.
  template <class OnWait>
  void waitForMissing(Clock known, Clock needed, OnWait onWait) {
    for (;;) {
      Time latest = 0;
      for (size_t lane = 0; lane < known.size(); ++lane) {
        if (needed[lane] > known[lane]) latest = std::max(latest, needed[lane]);
      }
      if (latest == 0) return;
      Placement& producer = schedule_.placements[vertexAt(latest)];
      if (producer.kind != Kind::Host) schedule_.waits.push_back(signalOf(producer));
      onWait(producer, latest);
      merge(known, clock(vertexAt(latest)));
    }
  }

  void bindEvent(Vertex vertex, Placement& placed) {
    const uint32_t number = schedule_.signalCount++;
    schedule_.events.push_back({number, vertex});
    if (placed.kind == Kind::EventRecord) {
      placed.signal = number;
      placed.releasesSystem = true;
    } else {
      schedule_.waits.push_back(number);
      placed.acquire = SystemAcquire::Always;
    }
  }

  const Topology& topology_;
  std::span<const Route> routes_;
  std::span<const Vertex> order_;
  const ScheduleOptions& options_;
  Schedule& schedule_;

  std::array<uint16_t, device::Device::kMaxDevices * kKindsOfLanes> firstLanes_;
  uint16_t firstHostLane_ = kNoLanes;
  GraphVector<LaneState> lanes_;  // the home device's ordinary ones first
  GraphVector<Time> clocks_;  // of each vertex once it has finished, of each lane, of the pauses
  GraphVector<Fork> forks_;   // the innermost last
  GraphVector<uint32_t> chainAfter_;  // empty until it is needed
  Time now_ = 0;
  Time lastPause_ = 0;
  Vertex lastFork_ = 0;
};

}  // namespace

void place(const Topology& topology, std::span<const Route> routes, std::span<const Vertex> order,
           const ScheduleOptions& options, Schedule& schedule) {
  schedule.placements.resize(topology.size());
  schedule.signalCount = Commands::kFirstOwnSignal;
  // Most graphs have one GPU's ordinary lanes and no others, and clocks of a known size are faster.
  constexpr size_t kUsualLanes = aql::Lane::kMostOrdinary;
  const auto needsMoreLanes = [&](Route route) {
    return route.kind == Kind::Dispatch ? route.device != options.homeDevice
                                        : route.dispatches() || route.kind == Kind::Host;
  };
  if (options.lanesPerDevice == kUsualLanes && std::ranges::none_of(routes, needsMoreLanes)) {
    Placer<kUsualLanes>(topology, routes, order, options, schedule).placeAll();
  } else {
    Placer<std::dynamic_extent>(topology, routes, order, options, schedule).placeAll();
  }
}

}  // namespace hipshot::graph
