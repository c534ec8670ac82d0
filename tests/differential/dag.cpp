#include "dag.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace hipshot::differential {
namespace {

using Kind = Dag::Node::Kind;

Access accessOf(const Dag::Node& node) {
  if (node.kind == Kind::Work) return node.work->access();
  return node.kind == Kind::Child ? node.child[0].access() : Access{};
}

bool contains(const std::vector<size_t>& indices, size_t index) {
  return std::ranges::count(indices, index) != 0;
}

}  // namespace

Dag Dag::makeRandom(Writer& writer, const Rules& rules) {
  constexpr int kMaxDepth = 2;
  Dag dag;
  const size_t count = 1 + writer.below(rules.depth > 0 ? 4 : writer.oneIn(8) ? 48 : 12);
  const size_t reach = 1 + writer.below(6);
  for (size_t index = 0; index < count; ++index) {
    std::vector<size_t> dependencies;
    for (size_t tries = index == 0 || writer.oneIn(8) ? 0 : 1 + writer.below(3); tries > 0;
         --tries) {
      const size_t dependency = index - 1 - writer.below(std::min(index, reach));
      if (!contains(dependencies, dependency)) dependencies.push_back(dependency);
    }
    Node& node = dag.append(std::move(dependencies));
    if (rules.depth < kMaxDepth && !writer.suitsStock && writer.oneIn(12)) {
      Rules inner = rules;
      inner.allowed = dag.allowedFor(index, rules.allowed);
      ++inner.depth;
      node.child = {makeRandom(writer, inner)};
      node.kind = Kind::Child;
    } else if (!writer.oneIn(12)) {
      const int gpu = rules.spansGpus ? static_cast<int>(writer.below(writer.gpus)) : rules.gpu;
      dag.giveWork(writer, index, gpu, rules);
    }
  }
  return dag;
}

Dag::Node& Dag::append(std::vector<size_t> dependencies) {
  Node node;
  for (const size_t dependency : dependencies) {
    (node.ancestors |= nodes[dependency].ancestors).set(dependency);
  }
  node.dependencies = std::move(dependencies);
  return nodes.emplace_back(std::move(node));
}

Access Dag::allowedFor(size_t index, Access allowed) const {
  for (size_t other = 0; other < nodes.size(); ++other) {
    if (other == index || nodes[index].ancestors[other] || nodes[other].ancestors[index]) continue;
    const Access theirs = accessOf(nodes[other]);
    allowed.reads &= ~theirs.writes;
    allowed.writes &= ~(theirs.reads | theirs.writes);
  }
  return allowed;
}

void Dag::giveWork(Writer& writer, size_t index, int gpu, const Rules& rules) {
  Work::Kind kind = writer.anyKind();
  if (kind == Work::Kind::WriteValue ||
      (kind == Work::Kind::Staged && (rules.depth > 0 || writer.suitsStock))) {
    kind = Work::Kind::Kernel;
  }
  nodes[index].work = writer.makeWork(kind, gpu, allowedFor(index, rules.allowed));
  if (nodes[index].work != nullptr) nodes[index].kind = Kind::Work;
}

void Dag::startWithWait(Event& event) {
  for (Node& node : nodes) {
    for (size_t& dependency : node.dependencies) ++dependency;
    if (node.dependencies.empty()) node.dependencies = {0};
    (node.ancestors <<= 1).set(0);
  }
  nodes.insert(nodes.begin(), {.kind = Kind::Wait, .event = &event});
}

void Dag::endWithRecord(Event& event) {
  Node& node = append(leaves());
  node.kind = Kind::Record;
  node.event = &event;
}

void Dag::vary(Writer& writer, size_t index, Access allowed) {
  Node& node = nodes[index];
  allowed = allowedFor(index, allowed);
  if (node.kind == Kind::Work && node.work->kind != Work::Kind::Staged) {
    node.work = writer.makeVariant(*node.work, allowed);
  }
  for (Dag& child : node.child) {
    for (size_t inner = 0; inner < child.nodes.size(); ++inner) child.vary(writer, inner, allowed);
  }
}

std::vector<std::pair<size_t, size_t>> Dag::destroy(size_t index) {
  const Node destroyed = std::exchange(nodes[index], {.kind = Kind::Destroyed});
  std::vector<std::pair<size_t, size_t>> bridges;
  for (size_t later = index + 1; later < nodes.size(); ++later) {
    std::vector<size_t>& dependencies = nodes[later].dependencies;
    if (std::erase(dependencies, index) == 0) continue;
    for (const size_t earlier : destroyed.dependencies) {
      if (contains(dependencies, earlier)) continue;
      dependencies.push_back(earlier);
      bridges.emplace_back(earlier, later);
    }
  }
  return bridges;
}

Access Dag::access() const {
  Access all;
  for (const Node& node : nodes) all |= accessOf(node);
  return all;
}

bool Dag::allocates() const {
  return std::ranges::any_of(nodes, [](const Node& node) {
    return node.kind == Kind::Work && node.work->kind == Work::Kind::Staged;
  });
}

std::vector<size_t> Dag::leaves() const {
  std::bitset<kMaxNodes> inner;
  for (const Node& node : nodes) inner |= node.ancestors;
  std::vector<size_t> found;
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (!inner[index]) found.push_back(index);
  }
  return found;
}

std::string Dag::text() const {
  std::string lines;
  for (size_t index = 0; const Node& node : nodes) {
    lines += fmt::format("\n        node {} after {}: ", index++, node.dependencies);
    switch (node.kind) {
      case Kind::Work: lines += node.work->text(); break;
      case Kind::Empty: lines += "empty"; break;
      case Kind::Child: lines += fmt::format("child {{{} }}", node.child[0].text()); break;
      case Kind::Wait: lines += fmt::format("wait for event {}", node.event->index); break;
      case Kind::Record: lines += fmt::format("record event {}", node.event->index); break;
      case Kind::Destroyed: lines += "destroyed"; break;
    }
  }
  return lines;
}

void Dag::applyTo(Values& model) const {
  for (const Node& node : nodes) {
    if (node.kind == Kind::Work && node.isEnabled) node.work->applyTo(model);
    if (node.kind == Kind::Child) node.child[0].applyTo(model);
  }
}

perf::Graph Dag::build(std::vector<NodeHandles>& handles) const {
  hipGraph_t graph = nullptr;
  HIP_CALL(hipGraphCreate, &graph, 0);
  perf::Graph owner(graph);
  handles.clear();
  for (const Node& node : nodes) {
    std::vector<hipGraphNode_t> after;
    after.reserve(node.dependencies.size());
    for (const size_t dependency : node.dependencies) after.push_back(handles[dependency].last);
    const auto add = [&](auto addNode, auto... arguments) {
      hipGraphNode_t added = nullptr;
      HIP_CALL(addNode, &added, graph, after.data(), after.size(), arguments...);
      handles.push_back({added, added});
    };
    switch (node.kind) {
      case Kind::Work:
        HIP_CALL(hipSetDevice, node.work->gpu);
        handles.push_back(node.work->addTo(graph, after));
        break;
      case Kind::Empty: add(hipGraphAddEmptyNode); break;
      case Kind::Child: {
        std::vector<NodeHandles> inner;
        add(hipGraphAddChildGraphNode, node.child[0].build(inner).get());
        break;
      }
      case Kind::Wait: add(hipGraphAddEventWaitNode, node.event->handle); break;
      case Kind::Record: add(hipGraphAddEventRecordNode, node.event->handle); break;
      case Kind::Destroyed: handles.emplace_back(); break;
    }
  }
  return owner;
}

}  // namespace hipshot::differential
