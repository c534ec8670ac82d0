#include "graph/schedule/lesson.hpp"

#include <algorithm>
#include <bit>
#include <climits>
#include <map>
#include <numeric>
#include <queue>

#include "graph/schedule/dependents.hpp"

namespace hipshot::graph {
namespace {

constexpr uint32_t kNone = Placement::kNone;

// A branch is a run of one lane's dispatches that meets other lanes only at its ends. It moves
// as a whole, so that a fold never adds a wait within it.
struct Branches {
  explicit Branches(const Schedule& schedule) : of(schedule.placements.size(), kNone) {
    std::vector<bool> isAwaited(schedule.signalCount);
    for (const uint32_t signal : schedule.waits) isAwaited[signal] = true;
    std::array<uint32_t, aql::Lane::kMostOrdinary> open;
    open.fill(kNone);
    for (const BatchLayout& batch : schedule.batches) {
      for (Vertex vertex = batch.first; vertex != kNone;) {
        const Placement& placement = schedule.placements[vertex];
        if (placement.kind == work::Route::Kind::Dispatch) {
          uint32_t& branch = open[placement.lane.index];
          if (branch == kNone || placement.waitCount != 0) branch = count++;
          of[vertex] = branch;
          if (isAwaited[placement.signal]) branch = kNone;
        }
        vertex = placement.nextInBatch;
      }
    }
  }

  std::vector<uint32_t> of;  // by vertex
  uint32_t count = 0;
};

// By pair of branches, the lower first: a bit for each timing in which they overlapped.
using Overlaps = std::map<std::pair<uint32_t, uint32_t>, uint32_t>;

void noteOverlaps(const Timing& timing, const Branches& branches, uint32_t bit,
                  Overlaps& overlaps) {
  std::vector<Vertex> byStart;
  for (Vertex vertex = 0; vertex < timing.size(); ++vertex) {
    if (timing[vertex].wasTimed()) byStart.push_back(vertex);
  }
  std::ranges::sort(byStart, {}, [&](Vertex vertex) { return timing[vertex].start; });
  std::vector<Vertex> running;  // about one for each lane
  for (const Vertex vertex : byStart) {
    std::erase_if(running, [&](Vertex other) { return timing[other].end <= timing[vertex].start; });
    for (const Vertex other : running) {
      if (branches.of[other] != branches.of[vertex]) {
        overlaps[std::minmax(branches.of[other], branches.of[vertex])] |= bit;
      }
    }
    running.push_back(vertex);
  }
}

// By branch, those that must not share its lane.
std::vector<std::vector<uint32_t>> rivalsIn(std::span<const Timing> timings,
                                            const Branches& branches) {
  Overlaps overlaps;
  for (size_t i = 0; i < timings.size(); ++i) noteOverlaps(timings[i], branches, 1U << i, overlaps);
  const uint32_t witness = 1U << (timings.size() - 1);
  std::vector<std::vector<uint32_t>> rivals(branches.count);
  for (const auto& [pair, seen] : overlaps) {
    if ((seen & witness) == 0 && std::popcount(seen) <= std::ssize(timings) / 2) continue;
    rivals[pair.first].push_back(pair.second);
    rivals[pair.second].push_back(pair.first);
  }
  return rivals;
}

// The greatest priority comes first, and then the heaviest.
std::vector<uint32_t> orderOfChoice(std::span<const Timing> timings, std::span<const int8_t> ranks,
                                    const Branches& branches) {
  struct Claim {
    int priority = INT_MIN;
    uint64_t weight = 0;
    auto operator<=>(const Claim&) const = default;
  };
  std::vector<Claim> claims(branches.count);
  for (Vertex vertex = 0; vertex < branches.of.size(); ++vertex) {
    if (branches.of[vertex] == kNone) continue;
    Claim& claim = claims[branches.of[vertex]];
    claim.priority = std::max(claim.priority, ranks.empty() ? 0 : priorityIn(ranks[vertex]));
    for (const Timing& timing : timings) claim.weight += timing[vertex].end - timing[vertex].start;
  }
  std::vector<uint32_t> order(branches.count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](uint32_t branch) {
    return std::pair(claims[branch], branches.count - branch);
  });
  return order;
}

// A vertex that was not timed, such as a copy on an engine, counts as starting when all that it
// depends on had ended. Any sooner, it could come between two kernels that wait for each other.
GraphVector<Vertex> orderSeenIn(Timing timing, const Topology& topology) {
  using Ready = std::pair<uint64_t, Vertex>;
  std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready;
  ready.emplace(0, topology.root().entry);
  const auto becomeReady = [&](Vertex vertex) {
    Interval& ran = timing[vertex];
    if (!ran.wasTimed()) {
      for (const Vertex dependency : topology.dependenciesOf(vertex)) {
        ran.start = ran.end = std::max(ran.end, timing[dependency].end);
      }
    }
    ready.emplace(ran.start, vertex);
  };
  Dependents dependents(topology);
  GraphVector<Vertex> order;
  order.reserve(topology.size());
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    dependents.finish(order.back(), becomeReady);
  }
  return order;
}

}  // namespace

std::optional<Lesson> learnFrom(const Topology& topology, const Schedule& timed,
                                std::span<const Timing> timings, std::span<const int8_t> ranks,
                                uint8_t laneCount) {
  const Branches branches(timed);
  const std::vector<std::vector<uint32_t>> rivals = rivalsIn(timings, branches);
  std::vector<uint32_t> laneBits(branches.count);  // zero until the branch has its lane
  for (const uint32_t branch : orderOfChoice(timings, ranks, branches)) {
    uint32_t taken = 0;
    for (const uint32_t rival : rivals[branch]) taken |= laneBits[rival];
    if (std::countr_one(taken) >= laneCount) return std::nullopt;
    laneBits[branch] = 1U << std::countr_one(taken);
  }

  Lesson lesson = {orderSeenIn(timings.back(), topology), GraphVector<uint8_t>(topology.size())};
  for (Vertex vertex = 0; vertex < topology.size(); ++vertex) {
    if (branches.of[vertex] != kNone) {
      lesson.lanes[vertex] = std::countr_zero(laneBits[branches.of[vertex]]);
    }
  }
  return lesson;
}

}  // namespace hipshot::graph
