#include "shapes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <random>
#include <stdexcept>

namespace hipshot::perf {
namespace {

using Nodes = std::vector<Node>;
using Ids = std::vector<std::uint32_t>;

// Appends a chain of kernels after `ends`, and returns the new ends.
Ids addChain(Nodes& nodes, size_t length, Ids ends = {}) {
  if (length > kMaxNodes - nodes.size()) {
    throw std::invalid_argument(fmt::format("a graph may have at most {} nodes", kMaxNodes));
  }
  for (size_t added = 0; added < length; ++added) {
    nodes.push_back({.dependencies = std::move(ends)});
    ends = {static_cast<std::uint32_t>(nodes.size() - 1)};
  }
  return ends;
}

Ids addBranches(Nodes& nodes, size_t length, size_t width, const Ids& after = {}) {
  Ids ends;
  for (size_t branch = 0; branch < width; ++branch) {
    ends.push_back(addChain(nodes, length, after).at(0));
  }
  return ends;
}

void addMixed(Nodes& nodes, size_t length) {
  using enum Node::Kind;
  constexpr std::array kPattern = {Kernel, Kernel, Kernel, Copy,  Kernel,
                                   Kernel, Empty,  Kernel, Kernel};
  addChain(nodes, length);
  nodes.front().kind = Fill;
  for (size_t node = 1; node < length; ++node) {
    nodes[node].kind = kPattern.at((node - 1) % kPattern.size());
  }
}

// One token of a transformer, on one stream: its layers take turns between two sets of kernels.
void addDecode(Nodes& nodes, size_t count) {
  addChain(nodes, count);
  for (size_t node = 0; node < count; ++node) nodes[node].kernel = 1 + node % (kKernelCount - 1);
}

void addDiamonds(Nodes& nodes, size_t count) {
  Ids ends = addChain(nodes, 1);
  while (nodes.size() + 3 <= count) ends = addChain(nodes, 1, addBranches(nodes, 1, 2, ends));
  addChain(nodes, count - nodes.size(), ends);
}

// Each node depends on one to three of the 32 before it. The standard fixes this engine's output
// but not that of its distributions, hence the remainders.
void addRandom(Nodes& nodes, size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  addChain(nodes, 1);
  for (size_t node = 1; node < count; ++node) {
    Ids dependencies(1 + random() % 3);
    for (auto& id : dependencies) id = node - 1 - random() % std::min<size_t>(node, 32);
    std::ranges::sort(dependencies);
    dependencies.erase(std::ranges::unique(dependencies).begin(), dependencies.end());
    addChain(nodes, 1, dependencies);
  }
}

[[noreturn]] void refuse(std::string_view spec) {
  throw std::invalid_argument(
      fmt::format("'{}' is no shape; there are {}, decode, and NAME:NODES[:SEED] for {}", spec,
                  fmt::join(kReferenceShapes, ", "), fmt::join(kScalableShapes, ", ")));
}

// Takes ":NUMBER" off the front of `rest`, if it is there.
std::optional<std::uint64_t> takeNumber(std::string_view& rest) {
  if (!rest.starts_with(':')) return std::nullopt;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(rest.data() + 1, rest.data() + rest.size(), number);
  if (error != std::errc{}) return std::nullopt;
  rest.remove_prefix(end - rest.data());
  return number;
}

}  // namespace

bool Shape::continuesChain(size_t node) const {
  const Ids& dependencies = nodes[node].dependencies;
  return node == 0 || (dependencies.size() == 1 && dependencies.front() == node - 1);
}

bool Shape::isChain() const {
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (!continuesChain(node)) return false;
  }
  return true;
}

size_t Shape::workNodes() const {
  return nodes.size() - std::ranges::count(nodes, Node::Kind::Empty, &Node::kind);
}

Shape referenceShape(std::string_view name, std::optional<size_t> length,
                     std::optional<size_t> width) {
  if (length == 0U || width == 0U) throw std::invalid_argument("length and width start at 1");
  Shape shape{.name = std::string(name)};
  Nodes& nodes = shape.nodes;
  if (name == "straight") {
    addChain(nodes, length.value_or(50));
  } else if (name == "parallel") {
    addBranches(nodes, length.value_or(25), width.value_or(4));
  } else if (name == "hexagon") {
    constexpr size_t kTrunk = 10;
    const Ids fork = addChain(nodes, kTrunk);
    addChain(nodes, kTrunk, addBranches(nodes, length.value_or(8), width.value_or(2), fork));
  } else if (name == "mixed") {
    addMixed(nodes, length.value_or(27));
  } else {
    refuse(name);
  }
  return shape;
}

Shape parseShape(std::string_view spec) {
  if (std::ranges::count(kReferenceShapes, spec) > 0) return referenceShape(spec);

  constexpr size_t kDecodeNodes = size_t{32} * 24;  // layers times kernels
  const std::string_view name = spec.substr(0, spec.find(':'));
  std::string_view rest = spec.substr(name.size());
  const size_t count = takeNumber(rest).value_or(name == "decode" ? kDecodeNodes : 0);
  const std::uint64_t seed = takeNumber(rest).value_or(1);
  if (count == 0 || !rest.empty()) refuse(spec);

  Shape shape{.name = std::string(spec)};
  Nodes& nodes = shape.nodes;
  if (name == "chain" || (name == "fan" && count < 3)) {
    addChain(nodes, count);
  } else if (name == "chains") {
    for (size_t left = 4; left > 0; --left) addChain(nodes, (count - nodes.size()) / left);
  } else if (name == "diamonds") {
    addDiamonds(nodes, count);
  } else if (name == "fan") {
    const Ids root = addChain(nodes, 1);
    addChain(nodes, 1, addBranches(nodes, 1, count - 2, root));
  } else if (name == "random") {
    addRandom(nodes, count, seed);
  } else if (name == "decode") {
    addDecode(nodes, count);
  } else {
    refuse(spec);
  }
  return shape;
}

}  // namespace hipshot::perf
