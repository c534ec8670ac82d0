#include "dag.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace hipshot::differential {
namespace {

using Kind = Dag::Node::Kind;

void updateAccess(Dag::Node& node) {
  node.access = node.kind == Kind::Work ? node.work->access() : node.steering.access();
  for (const Dag& inner : node.inner) node.access |= inner.access();
}

// What the graphs within a node may touch, if the node may touch `allowed`.
Access allowedWithin(const Dag::Node& node, const Access& allowed) {
  if (node.kind != Kind::Conditional) return allowed;
  CellSet cells = kReachableByGpus;
  if (node.steering.counter != nullptr) cells.reset(node.steering.counter->output);
  return allowed.within(cells);
}

// The largest fill several batches of packets, also within a body.
size_t anySize(Writer& writer, const Dag::Rules& rules) {
  if (rules.isInBody)
    return rules.depth == 1 && writer.hasLargeGraphs && writer.oneIn(20) ? 200 : writer.below(7);
  if (rules.depth > 0) return 1 + writer.below(8);
  if (writer.hasLargeGraphs && writer.oneIn(2))
    return 55 + writer.below(writer.hasConditionals ? 50 : 645);
  return 1 + writer.below(writer.oneIn(8) ? 60 : 12);
}

bool contains(const std::vector<size_t>& indices, size_t index) {
  return std::ranges::count(indices, index) != 0;
}

}  // namespace

Dag Dag::makeRandom(Writer& writer, const Rules& rules) {
  constexpr int kMaxDepth = 3;
  Dag dag;
  const size_t count = anySize(writer, rules);
  const size_t reach = 1 + writer.below(12);
  const bool nests = rules.depth < kMaxDepth && !writer.suitsStock && count < 200;
  for (size_t index = 0; index < count; ++index) {
    std::vector<size_t> dependencies;
    for (size_t tries = index == 0 || writer.oneIn(8) ? 0 : 1 + writer.below(3); tries > 0;
         --tries) {
      const size_t dependency = index - 1 - writer.below(std::min(index, reach));
      if (!contains(dependencies, dependency)) dependencies.push_back(dependency);
    }
    Node& node = dag.append(std::move(dependencies));
    const int gpu = rules.spansGpus ? static_cast<int>(writer.below(writer.gpus)) : rules.gpu;
    if (nests && writer.oneIn(14)) {
      dag.giveChild(writer, index, rules);
    } else if (nests && writer.hasConditionals && writer.oneIn(6)) {
      dag.giveBodies(writer, index, gpu, rules);
    } else if (rules.unwatchedEvent != nullptr && !rules.isInBody && writer.oneIn(12)) {
      node.kind = Kind::UnwatchedRecord;
      node.event = rules.unwatchedEvent;
    } else if (!writer.oneIn(12)) {
      dag.giveWork(writer, index, gpu, rules);
    }
  }
  return dag;
}

void Dag::giveChild(Writer& writer, size_t index, Rules rules) {
  Node& node = nodes[index];
  rules.allowed = allowedFor(index, rules.allowed);
  ++rules.depth;
  node.kind = Kind::Child;
  node.inner = {makeRandom(writer, rules)};
  updateAccess(node);
}

void Dag::giveBodies(Writer& writer, size_t index, int gpu, Rules rules) {
  Node& node = nodes[index];
  const Access allowed = allowedFor(index, rules.allowed);
  Steering& steering = node.steering;
  steering.gpu = gpu;
  steering.defaultValue = writer.below(3);
  if (!writer.oneIn(4)) steering.decider = writer.makeWork(Work::Kind::Kernel, gpu, allowed);
  if (writer.oneIn(3)) steering.counter = writer.makeWork(Work::Kind::Kernel, gpu, allowed);
  const bool isIf = writer.oneIn(2);
  if (steering.counter != nullptr) {
    steering.type = hipGraphCondTypeWhile;
    steering.bodyCount = 1;
  } else {
    steering.type = isIf ? hipGraphCondTypeIf : hipGraphCondTypeSwitch;
    steering.bodyCount = 1 + writer.below(isIf ? 2 : 4);
  }
  node.kind = Kind::Conditional;
  rules.allowed = allowedWithin(node, allowed);
  rules.isInBody = true;
  ++rules.depth;
  while (node.inner.size() < steering.bodyCount) node.inner.push_back(makeRandom(writer, rules));
  updateAccess(node);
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
    const Access& theirs = nodes[other].access;
    allowed.reads &= ~theirs.writes;
    allowed.writes &= ~(theirs.reads | theirs.writes);
  }
  return allowed;
}

void Dag::giveWork(Writer& writer, size_t index, int gpu, const Rules& rules) {
  Work::Kind kind = writer.anyKind();
  if (kind == Work::Kind::WriteValue || (kind == Work::Kind::HostCall && rules.isInBody) ||
      (kind == Work::Kind::Staged && (rules.depth > 0 || writer.suitsStock))) {
    kind = Work::Kind::Kernel;
  }
  Access allowed = allowedFor(index, rules.allowed);
  // Stock gives a copy node to the GPU that has its memory, and does not order it with the rest.
  if (writer.suitsStock && (kind == Work::Kind::Copy || kind == Work::Kind::LargeCopy)) {
    allowed = allowed.within(writer.cells.near(gpu));
  }
  Node& node = nodes[index];
  CellSet fresh;
  for (const size_t dependency : node.dependencies) fresh |= nodes[dependency].access.writes;
  node.work = writer.makeWork(kind, gpu, allowed, fresh);
  if (node.work == nullptr) return;
  node.kind = Kind::Work;
  updateAccess(node);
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

void Dag::vary(Writer& writer, std::span<const size_t> path, const Access& allowed) {
  Node& node = nodes[path[0]];
  const Access own = allowedFor(path[0], allowed);
  const Access within = allowedWithin(node, own);
  if (path.size() > 1) {
    node.inner[path[1]].vary(writer, path.subspan(2), within);
    return updateAccess(node);
  }
  if (node.kind == Kind::Work && node.work->kind != Work::Kind::Staged) {
    node.work = writer.makeVariant(*node.work, own);
  }
  if (node.kind == Kind::Conditional) node.steering.defaultValue = writer.below(3);
  if (const Work*& decider = node.steering.decider) decider = writer.makeVariant(*decider, own);
  for (Dag& inner : node.inner) {
    for (size_t index = 0; index < inner.nodes.size(); ++index)
      inner.vary(writer, {&index, 1}, within);
  }
  updateAccess(node);
}

void Dag::enableAs(const Dag& other) {
  for (size_t index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    node.isEnabled = other.nodes[index].isEnabled;
    for (size_t body = 0; body < node.inner.size(); ++body) {
      node.inner[body].enableAs(other.nodes[index].inner[body]);
    }
  }
}

Dag::Path Dag::anyPath(Writer& writer, bool entersBodies) const {
  Path path;
  for (const Dag* dag = this;;) {
    const Node& node = dag->nodes[path.emplace_back(writer.below(dag->nodes.size()))];
    if (node.kind != Kind::Conditional || !entersBodies) return path;
    const size_t body = writer.below(node.inner.size());
    dag = &node.inner[body];
    if (dag->nodes.empty()) return path;
    path.push_back(body);
  }
}

Dag::Node& Dag::nodeAt(std::span<const size_t> path) {
  Node& node = nodes[path[0]];
  return path.size() == 1 ? node : node.inner[path[1]].nodeAt(path.subspan(2));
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
  for (const Node& node : nodes) all |= node.access;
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
      case Kind::Child: lines += "child"; break;
      case Kind::Conditional: lines += node.steering.text(); break;
      case Kind::Wait: lines += fmt::format("wait for event {}", node.event->index); break;
      case Kind::UnwatchedRecord:
      case Kind::Record: lines += fmt::format("record event {}", node.event->index); break;
      case Kind::Destroyed: lines += "destroyed"; break;
    }
    for (const Dag& inner : node.inner) lines += fmt::format(" {{{} }}", inner.text());
  }
  return lines;
}

void Dag::applyTo(Values& model) const {
  Conditions conditions;
  applyTo(model, conditions);
}

void Dag::applyTo(Values& model, Conditions& conditions) const {
  for (const Node& node : nodes) {
    if (node.kind == Kind::Work && node.isEnabled) node.work->applyTo(model);
    if (node.kind == Kind::Child) node.inner[0].applyTo(model, conditions);
    if (node.kind == Kind::Conditional) applyConditional(node, model, conditions);
  }
}

void Dag::applyConditional(const Node& node, Values& model, Conditions& conditions) {
  const Steering& steering = node.steering;
  unsigned& value = conditions.try_emplace(&node, steering.defaultValue).first->second;
  value = steering.decide(model, value);
  if (steering.type == hipGraphCondTypeWhile) {
    for (; value != 0; value = steering.countRound(model)) node.inner[0].applyTo(model, conditions);
    return;
  }
  const size_t chosen = steering.type == hipGraphCondTypeIf ? value == 0 : value;
  if (chosen < node.inner.size()) node.inner[chosen].applyTo(model, conditions);
}

perf::Graph Dag::build(std::vector<NodeHandles>& handles) const {
  hipGraph_t graph = nullptr;
  HIP_CALL(hipGraphCreate, &graph, 0);
  perf::Graph owner(graph);
  handles = addTo(graph);
  return owner;
}

NodeHandles Dag::addConditional(const Node& node, hipGraph_t graph,
                                std::span<const hipGraphNode_t> after) {
  hipConditionalNodeParams params{};
  NodeHandles handles = node.steering.addTo(graph, after, params);
  for (size_t body = 0; body < node.inner.size(); ++body) {
    handles.bodies.push_back(node.inner[body].addTo(params.phGraph_out[body]));
  }
  if (node.steering.counter == nullptr) return handles;
  // The counter may run beside the rest of the body, which the loop must wait for all the same.
  std::vector<hipGraphNode_t> firstHalf(handles.bodies[0].size() / 2);
  for (size_t index = 0; index < firstHalf.size(); ++index)
    firstHalf[index] = handles.bodies[0][index].last;
  node.steering.addCounterTo(firstHalf, params);
  return handles;
}

std::vector<NodeHandles> Dag::addTo(hipGraph_t graph) const {
  std::vector<NodeHandles> handles;
  for (const Node& node : nodes) {
    std::vector<hipGraphNode_t> after;
    after.reserve(node.dependencies.size());
    for (const size_t dependency : node.dependencies) after.push_back(handles[dependency].last);
    const auto add = [&](auto addNode, auto... arguments) {
      hipGraphNode_t added = nullptr;
      HIP_CALL(addNode, &added, graph, after.data(), after.size(), arguments...);
      handles.push_back({added});
    };
    switch (node.kind) {
      case Kind::Work:
        HIP_CALL(hipSetDevice, node.work->gpu);
        handles.push_back(node.work->addTo(graph, after));
        break;
      case Kind::Empty: add(hipGraphAddEmptyNode); break;
      case Kind::Child: {
        std::vector<NodeHandles> inner;
        add(hipGraphAddChildGraphNode, node.inner[0].build(inner).get());
        break;
      }
      case Kind::Conditional: handles.push_back(addConditional(node, graph, after)); break;
      case Kind::Wait: add(hipGraphAddEventWaitNode, node.event->handle); break;
      case Kind::UnwatchedRecord:
      case Kind::Record: add(hipGraphAddEventRecordNode, node.event->handle); break;
      case Kind::Destroyed: handles.emplace_back(); break;
    }
  }
  return handles;
}

}  // namespace hipshot::differential
