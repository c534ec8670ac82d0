#include "graph/schedule/schedule.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

#include "channel/program.hpp"
#include "graph/schedule/order.hpp"
#include "graph/schedule/waves.hpp"

namespace hipshot::graph {
namespace {

using channel::Program;
using work::Route;
using Kind = Route::Kind;
using Bound = Topology::Bound;

constexpr uint32_t kLanesPerDevice = device::QueuePool::kQueues;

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

// Assigns lanes and waits, with vector clocks. A step's time is its position in the order, from 1.
// A clock holds, for each lane, the time of the latest step there that is known to have finished.
// A wait for what the clock already shows is implied, and dropped.
class Placer {
 public:
  Placer(const Topology& topology, std::span<const Route> routes, std::span<const Vertex> order,
         uint8_t homeDevice, Schedule& schedule)
      : topology_(topology), routes_(routes), order_(order), schedule_(schedule) {
    firstLaneOf_.fill(kNoLanes);
    addLanes(homeDevice);
    for (const Route& route : routes) {
      if (route.dispatches() && firstLaneOf_[route.device] == kNoLanes) addLanes(route.device);
    }
    clocks_.resize((topology.size() + lanes_.size() + 1) * lanes_.size());
  }

  void placeAll() {
    for (now_ = 1; now_ <= order_.size(); ++now_) place(order_[now_ - 1]);
  }

 private:
  using Time = uint32_t;
  using Clock = std::span<Time>;
  static constexpr uint16_t kNoLanes = UINT16_MAX;

  struct LaneState {
    aql::Lane lane;
    Time last = 0;
    uint32_t steps = 0;
    // The host may have written memory, before the launch or in a host step, and no dispatch that
    // this lane has waited for has acquired since.
    bool owesAcquire = true;
  };

  // A conditional node whose merge is still to come. Any body may be skipped, so each one, and the
  // merge, starts from what was known at the node.
  struct Fork {
    Vertex vertex;
    size_t lane;
    GraphVector<LaneState> lanes;
    GraphVector<Time> clocks;  // of the lanes and the host
  };

  void addLanes(uint8_t device) {
    firstLaneOf_[device] = lanes_.size();
    lanes_.reserve(lanes_.size() + kLanesPerDevice);
    for (uint8_t index = 0; index < kLanesPerDevice; ++index) lanes_.push_back({{device, index}});
  }

  Clock clock(size_t index) { return {&clocks_[index * lanes_.size()], lanes_.size()}; }
  Clock clockOfLane(size_t lane) { return clock(topology_.size() + lane); }
  Clock clockOfHost() { return clockOfLane(lanes_.size()); }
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
    if (lastOnHost_ != 0) merge(needed, clockOfHost());
    // Two cooperative grids at once can deadlock, and a conditional node may hold some.
    if (route.kind == Kind::CooperativeDispatch || route.kind == Kind::Branch) {
      merge(needed, clock(std::exchange(lastCooperative_, vertex)));
    }

    Step& step = schedule_.steps[vertex];
    step.kind = route.kind;
    step.firstWait = schedule_.waits.size();
    if (route.kind == Kind::Host) {
      placeOnHost(needed);
    } else if (route.kind == Kind::Branch) {
      openFork(vertex, step, needed);
    } else if (route.kind != Kind::Nothing) {
      placeOnLane(step, chooseLane(route.dispatches() ? firstLaneOf_[route.device] : 0, needed),
                  needed);
      if (!route.dispatches()) bindEvent(vertex, step);
    } else if (vertex == topology_.root().entry) {
      placeOnLane(step, 0, needed);
    } else if (vertex == topology_.root().exit) {
      placeOnLane(step, 0, needed);
      step.acquiresSystem |= lanes_[0].owesAcquire;
      step.releasesSystem = true;
      step.signal = Program::kDoneSignal;
    } else if (!forks_.empty()) {
      placeInFork(vertex, step, needed);
    }
    step.waitCount = schedule_.waits.size() - step.firstWait;
  }

  // Best is a lane whose steps all precede this one anyway; then the fewest waits; then, if it must
  // queue behind unrelated work, the least of that.
  size_t chooseLane(size_t firstLane, Clock needed) {
    const auto costOf = [&](size_t lane) {
      const Clock known = clockOfLane(lane);
      uint32_t waits = 0;
      for (size_t other = 0; other < known.size(); ++other) waits += needed[other] > known[other];
      const bool isBusy = lanes_[lane].last > needed[lane];
      return std::tuple(isBusy, waits, isBusy ? lanes_[lane].steps : 0);
    };
    size_t best = firstLane;
    auto leastCost = costOf(best);
    constexpr decltype(leastCost) kFree{};
    for (size_t lane = firstLane + 1; lane < firstLane + kLanesPerDevice && leastCost != kFree;
         ++lane) {
      if (const auto cost = costOf(lane); cost < leastCost) {
        best = lane;
        leastCost = cost;
      }
    }
    return std::get<0>(leastCost) ? idleLaneFor(firstLane).value_or(best) : best;
  }

  // A chain that shares its lane takes twice as long, so it pays a wait for one that others have
  // left. Other steps would gain less than their waits cost.
  std::optional<size_t> idleLaneFor(size_t firstLane) {
    constexpr uint32_t kLeastChain = 5;
    constexpr Time kIdleSteps = 2 * kLanesPerDevice;
    const auto lanes = std::span(lanes_).subspan(firstLane, kLanesPerDevice);
    const auto idlest = std::ranges::min_element(lanes, {}, &LaneState::last);
    if (idlest->last + kIdleSteps > now_) return std::nullopt;
    if (chainAfter_.empty()) chainAfter_ = chainsAfter(topology_, order_);
    if (chainAfter_[vertexAt(now_)] < kLeastChain) return std::nullopt;
    return firstLane + (idlest - lanes.begin());
  }

  void placeOnLane(Step& step, size_t index, Clock needed) {
    LaneState& lane = lanes_[index];
    const Clock known = clockOfLane(index);
    step.lane = lane.lane;
    waitForMissing(known, needed, [&](Step& producer, Time time) {
      if (producer.lane.device != step.lane.device) {
        producer.releasesSystem = step.acquiresSystem = true;
      } else if (producer.dispatches() && time > lastOnHost_) {
        lane.owesAcquire = false;
      }
    });
    if (step.dispatches()) step.acquiresSystem |= std::exchange(lane.owesAcquire, false);
    known[index] = lane.last = now_;
    ++lane.steps;
    std::ranges::copy(known, needed.begin());
  }

  void placeOnHost(Clock needed) {
    waitForMissing(clockOfHost(), needed, [](Step& producer, Time /*time*/) {
      producer.releasesSystem = producer.wakesHost = true;
    });
    resumePublishing();
  }

  // Whatever is published from now on knows what the host knew.
  void resumePublishing() {
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      merge(clockOfLane(lane), clockOfHost());
      lanes_[lane].owesAcquire = true;
    }
    lastOnHost_ = now_;
  }

  // Whoever reads the condition, host or kernel, does so once the step has finished.
  void testAfter(Step& step, Clock finished) {
    step.signal = schedule_.signalCount++;
    step.releasesSystem = step.wakesHost = true;
    merge(clockOfHost(), finished);
    resumePublishing();
  }

  Clock clocksOfLanesAndHost() { return {clockOfLane(0).data(), std::to_address(clocks_.end())}; }

  void openFork(Vertex vertex, Step& step, Clock needed) {
    const size_t lane = chooseLane(0, needed);
    placeOnLane(step, lane, needed);
    testAfter(step, needed);
    const Clock known = clocksOfLanesAndHost();
    forks_.push_back({vertex, lane, lanes_, {known.begin(), known.end()}});
  }

  void placeInFork(Vertex vertex, Step& step, Clock needed) {
    const Bound bound = topology_.boundOf(vertex);
    if (bound == Bound::None || bound == Bound::Exit) return;
    const Fork& fork = forks_.back();
    placeOnLane(step, fork.lane, needed);
    if (bound == Bound::Merge) {
      lastCooperative_ = vertex;
      return forks_.pop_back();
    }
    if (bound == Bound::LoopExit) testAfter(step, needed);
    lanes_ = fork.lanes;
    std::ranges::copy(fork.clocks, clocksOfLanesAndHost().begin());
    std::ranges::copy(clock(fork.vertex), needed.begin());
    lastOnHost_ = now_;
    lastCooperative_ = fork.vertex;
  }

  // Adds waits until `known` covers `needed`. The latest step goes first, as it may imply others.
  template <class OnWait>
  void waitForMissing(Clock known, Clock needed, OnWait onWait) {
    for (;;) {
      Time latest = 0;
      for (size_t lane = 0; lane < known.size(); ++lane) {
        if (needed[lane] > known[lane]) latest = std::max(latest, needed[lane]);
      }
      if (latest == 0) return;
      Step& producer = schedule_.steps[vertexAt(latest)];
      if (producer.signal == Step::kNone) producer.signal = schedule_.signalCount++;
      schedule_.waits.push_back(producer.signal);
      onWait(producer, latest);
      merge(known, clock(vertexAt(latest)));
    }
  }

  void bindEvent(Vertex vertex, Step& step) {
    const uint32_t number = schedule_.signalCount++;
    schedule_.events.push_back({number, vertex});
    if (step.kind == Kind::EventRecord) {
      step.signal = number;
      step.releasesSystem = true;
    } else {
      schedule_.waits.push_back(number);
      step.acquiresSystem = true;
    }
  }

  const Topology& topology_;
  std::span<const Route> routes_;
  std::span<const Vertex> order_;
  Schedule& schedule_;

  std::array<uint16_t, device::Device::kMaxDevices> firstLaneOf_;
  GraphVector<LaneState> lanes_;  // the home device's first
  GraphVector<Time> clocks_;      // of each vertex once it has finished, of each lane, of the host
  GraphVector<Fork> forks_;       // the innermost last
  GraphVector<uint32_t> chainAfter_;  // empty until it is needed
  Time now_ = 0;
  Time lastOnHost_ = 0;
  Vertex lastCooperative_ = 0;
};

}  // namespace

Schedule makeSchedule(const Topology& topology, std::span<const Route> routes, uint8_t homeDevice) {
  const GraphVector<Vertex> order = topologicalOrder(topology, routes);
  Schedule schedule;
  schedule.steps.resize(topology.size());
  schedule.signalCount = Program::kFirstOwnSignal;
  Placer(topology, routes, order, homeDevice, schedule).placeAll();
  formRuns(topology, routes, order, schedule);
  return schedule;
}

}  // namespace hipshot::graph
