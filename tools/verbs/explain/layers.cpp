#include "layers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>

namespace hipshot::tools::explain {
namespace {

using Order = std::vector<unsigned>;

// As near to the order of creation as the edges allow. A capture makes its layers one by one.
Order orderByCreation(const Graph& graph) {
  std::vector<std::vector<unsigned>> dependents(graph.vertices.size());
  std::vector<size_t> awaited(graph.vertices.size());
  std::priority_queue<unsigned, Order, std::greater<>> ready;
  for (unsigned vertex = 0; vertex < graph.vertices.size(); ++vertex) {
    for (const unsigned dependency : graph.vertices[vertex].dependencies) {
      dependents[dependency].push_back(vertex);
      ++awaited[vertex];
    }
    if (awaited[vertex] == 0) ready.push(vertex);
  }
  Order order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const unsigned dependent : dependents[order.back()]) {
      if (--awaited[dependent] == 0) ready.push(dependent);
    }
  }
  return order;
}

// Each vertex as late as can be, by a search back from the graph's end. That keeps a branch
// together, and a layer with its inputs, in whatever order they were made.
Order orderByNeed(const Graph& graph, unsigned end) {
  Order order;
  std::vector<bool> isSeen(graph.vertices.size());
  for (std::vector<std::pair<unsigned, size_t>> path = {{end, 0}}; !path.empty();) {
    auto& [vertex, followed] = path.back();
    const std::vector<unsigned>& dependencies = graph.vertices[vertex].dependencies;
    if (followed == dependencies.size()) {
      order.push_back(vertex);
      path.pop_back();
    } else if (const unsigned next = dependencies[followed++]; !isSeen[next]) {
      isSeen[next] = true;
      path.emplace_back(next, 0);
    }
  }
  return order;
}

std::vector<unsigned> positionsIn(const Order& order) {
  std::vector<unsigned> positions(order.size());
  for (unsigned position = 0; position < order.size(); ++position) {
    positions[order[position]] = position;
  }
  return positions;
}

uint64_t mixed(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e37'79b9'7f4a'7c15;
  return hash ^ hash >> 29;
}

// The graph in one order, as tokens that are equal for counterparts in different layers.
class Row {
 public:
  Row(const Graph& graph, const Order& order) : places_(order.size()) {
    const std::vector<unsigned> positions = positionsIn(order);
    for (size_t position = 0; position < order.size(); ++position) {
      const Vertex& vertex = graph.vertices[order[position]];
      Place& place = places_[position];
      place.label = std::hash<std::string>()(vertex.label);
      for (const unsigned dependency : vertex.dependencies) {
        place.dependencies.push_back(positions[dependency]);
        ++places_[positions[dependency]].dependents;
      }
      std::ranges::sort(place.dependencies);
    }
    describeEdges();
  }

  std::vector<Part> fold() const {
    std::vector<uint64_t> tokens;
    tokens.reserve(places_.size());
    for (const Place& place : places_) {
      tokens.push_back(mixed(mixed(place.label, place.incoming), place.dependents));
    }
    return foldRepeats(tokens, [this](const Run& run, const Run& room) { return fit(run, room); });
  }

 private:
  struct Place {
    uint64_t label = 0;
    std::vector<size_t> dependencies;  // in order
    size_t dependents = 0;
    uint64_t incoming = 0;    // a hash of where its dependencies are
    size_t edgesPassing = 0;  // from before it, to it or beyond
  };

  // A dependency is told by the distance to its last mention: an edge from it, or else itself. That
  // is the same in each layer, whether the layers have one each or all share one.
  void describeEdges() {
    struct Mention {
      size_t position;
      size_t edge;  // of those that end there, from 1
    };
    std::vector<Mention> mentions(places_.size());
    size_t passing = 0;
    for (size_t position = 0; position < places_.size(); ++position) {
      Place& place = places_[position];
      mentions[position] = {position, 0};
      for (size_t edge = 0; const size_t dependency : place.dependencies) {
        const Mention last = std::exchange(mentions[dependency], {position, ++edge});
        place.incoming = mixed(mixed(place.incoming + 1, position - last.position), last.edge);
      }
      place.edgesPassing = passing;
      passing += place.dependents - place.dependencies.size();
    }
  }

  // The first layer follows something else than a layer, and the last leads to something else, so
  // their tokens differ at those edges. Of the ways to cut the layers out, the one that cuts the
  // fewest edges starts where a reader would.
  Part fit(const Run& run, const Run& room) const {
    const size_t period = run.period;
    const auto haveSame = [&](size_t earlier, auto member) {
      return places_[earlier].label == places_[earlier + period].label &&
             places_[earlier].*member == places_[earlier + period].*member;
    };
    size_t first = run.first;
    while (first > room.first && run.first - first < period &&
           haveSame(first - 1, &Place::dependents)) {
      --first;
    }
    size_t end = run.end;
    while (end < room.end && end - run.end < period && haveSame(end - period, &Place::incoming))
      ++end;

    const auto cutFrom = [&](size_t earliest) {
      Part repeat = {earliest, period, (end - earliest) / period};
      for (size_t start = earliest; start + repeat.rounds * period <= end; ++start) {
        if (places_[start + period].edgesPassing < places_[repeat.first + period].edgesPassing) {
          repeat.first = start;
        }
      }
      return repeat;
    };
    const Part widest = cutFrom(first);
    return hasEdgesOfNextRound(widest) ? widest : cutFrom(run.first);
  }

  // Of the repeat's first round, and of the edges within it alone.
  bool hasEdgesOfNextRound(const Part& repeat) const {
    const auto edgesWithin = [&](size_t start, size_t offset) {
      std::vector<size_t> sources;
      for (const size_t dependency : places_[start + offset].dependencies) {
        if (dependency >= start) sources.push_back(dependency - start);
      }
      return sources;
    };
    for (size_t offset = 0; offset < repeat.period; ++offset) {
      if (edgesWithin(repeat.first, offset) != edgesWithin(repeat.first + repeat.period, offset)) {
        return false;
      }
    }
    return true;
  }

  std::vector<Place> places_;
};

size_t countParts(const std::vector<Part>& parts) {
  size_t count = parts.size();
  for (const Part& part : parts) count += countParts(part.body);
  return count;
}

}  // namespace

Layers::Layers(const Graph& graph, bool folds)
    : graph_(graph),
      order_(orderByCreation(graph)),
      standIns_(order_.size()),
      batches_(order_.size()) {
  if (folds) {
    parts_ = Row(graph, order_).fold();
    Order otherOrder = orderByNeed(graph, order_.back());
    std::vector<Part> otherParts = Row(graph, otherOrder).fold();
    if (countParts(otherParts) < countParts(parts_)) {
      order_ = std::move(otherOrder);
      parts_ = std::move(otherParts);
    }
  } else {
    for (size_t position = 0; position < order_.size(); ++position) parts_.push_back({position});
  }
  positions_ = positionsIn(order_);
  std::iota(standIns_.begin(), standIns_.end(), 0);
  findStandIns(parts_);
  for (unsigned vertex = 0; vertex < order_.size(); ++vertex) {
    const int batch = graph.vertices[vertex].batch;
    if (batch != kNone) batches_[standIns_[vertex]].insert(batch);
  }
}

void Layers::findStandIns(const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    findStandIns(part.body);
    for (size_t position = part.first + part.period; position < part.end(); ++position) {
      standIns_[order_[position]] = standIns_[order_[position - part.period]];
    }
  }
}

bool Layers::isSideBySide(const Part& repeat) const {
  for (size_t position = repeat.first; position < repeat.end(); ++position) {
    const size_t round = position - (position - repeat.first) % repeat.period;
    for (const unsigned dependency : graph_.vertices[order_[position]].dependencies) {
      if (positions_[dependency] >= repeat.first && positions_[dependency] < round) return false;
    }
  }
  return true;
}

std::string Layers::describeRounds(const Part& repeat) const {
  return fmt::format("{} {}", repeat.rounds,
                     isSideBySide(repeat) ? "side by side" : "times in a row");
}

bool Layers::areInDifferentRounds(unsigned one, unsigned other) const {
  size_t earlier = std::min(positions_[one], positions_[other]);
  size_t later = std::max(positions_[one], positions_[other]);
  for (const std::vector<Part>* parts = &parts_; !parts->empty();) {
    const Part& part = *std::prev(std::ranges::upper_bound(*parts, earlier, {}, &Part::first));
    if (later >= part.end()) return false;
    const size_t round = (earlier - part.first) / part.period;
    if (round != (later - part.first) / part.period) return true;
    earlier -= round * part.period;
    later -= round * part.period;
    parts = &part.body;
  }
  return false;
}

std::string Layers::placesOf(unsigned standIn) const {
  std::set<std::string> places;
  std::map<std::string, std::set<unsigned>> lanes;  // by GPU
  for (const int index : batches_[standIn]) {
    const Batch& batch = graph_.batches[index];
    if (batch.isForOrdinaryQueue()) {
      lanes[graph_.gpuOf(batch)].insert(batch.lane);
    } else {
      places.insert(graph_.placeOf(batch));
    }
  }
  for (const auto& [gpu, numbers] : lanes) {
    places.insert(
        fmt::format("{}queue{} {}", gpu, numbers.size() > 1 ? "s" : "", asRanges(numbers)));
  }
  return fmt::format("{}", fmt::join(places, "; "));
}

std::string asRanges(const std::set<unsigned>& numbers) {
  constexpr size_t kMostRanges = 4;
  std::vector<std::string> ranges;
  for (auto next = numbers.begin(); next != numbers.end() && ranges.size() <= kMostRanges;) {
    const unsigned first = *next;
    unsigned last = first;
    for (++next; next != numbers.end() && *next == last + 1; ++next) ++last;
    ranges.push_back(first == last ? fmt::format("{}", first) : fmt::format("{}-{}", first, last));
  }
  if (ranges.size() > kMostRanges) ranges.back() = "...";
  return fmt::format("{}", fmt::join(ranges, ", "));
}

}  // namespace hipshot::tools::explain
