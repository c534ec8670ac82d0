#include "graph_life.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <memory>
#include <utility>

namespace hipshot::differential {
namespace {

using Kind = Dag::Node::Kind;

bool hasSetter(const Dag::Node& node) {
  return node.kind == Kind::Child ||
         (node.kind == Kind::Work && node.work->kind != Work::Kind::Staged);
}

bool isChain(const Dag& dag) {
  for (size_t index = 1; index < dag.nodes.size(); ++index) {
    if (!dag.nodes[index].ancestors[index - 1]) return false;
  }
  return true;
}

// Such a node's dependencies belong to its decider, to which there is no handle.
bool precedesDecider(const Dag& dag, size_t index) {
  return std::ranges::any_of(dag.nodes, [index](const Dag::Node& node) {
    return node.steering.decider != nullptr && std::ranges::count(node.dependencies, index) != 0;
  });
}

// Holds a stream until it is opened. The library may make a caller wait for that stream, so it also
// opens by itself.
struct Gate {
  static void await(void* gate) {
    static_cast<Gate*>(gate)->isOpen.wait_for(std::chrono::milliseconds(20));
  }

  std::promise<void> opener;
  std::future<void> isOpen = opener.get_future();
};

hipError_t updateExec(const perf::Exec& exec, const Template& source) {
  hipGraphNode_t culprit = nullptr;
  hipGraphExecUpdateResult result{};
  return hipGraphExecUpdate(exec.get(), source.graph.get(), &culprit, &result);
}

}  // namespace

GraphLife::GraphLife(Writer& writer, Streams& streams, size_t number)
    : writer_(writer), streams_(streams), number_(number) {
  objects_.set(kFirstGraphObject + number);
}

void GraphLife::step(std::string_view text, std::function<void()> run) {
  writer_.step(gpu_, objects_, fmt::format("graph {}: {}", number_, text), std::move(run));
}

void GraphLife::refusal(std::string_view text, hipError_t expected,
                        std::function<hipError_t()> call) {
  writer_.refusal(gpu_, objects_, fmt::format("graph {}: {}", number_, text), expected,
                  std::move(call));
}

void GraphLife::act() {
  using Self = GraphLife;
  constexpr std::array kActions = {&Self::launch,
                                   &Self::upload,
                                   &Self::editBehindGate,
                                   &Self::relaunchUntilLearnt,
                                   &Self::relaunchUntilLearnt,
                                   &Self::editExec,
                                   &Self::editExec,
                                   &Self::editExec,
                                   &Self::toggle,
                                   &Self::toggle,
                                   &Self::editTemplateAndUpdate,
                                   &Self::updateFromAnotherTemplate,
                                   &Self::updateFromAnotherTemplate,
                                   &Self::replaceByClone,
                                   &Self::destroyNode,
                                   &Self::destroyTemplate,
                                   &Self::instantiate,
                                   &Self::create,
                                   &Self::misuse};
  if (!hasExec_) create();
  for (size_t count = writer_.below(3); count > 0; --count) (this->*writer_.anyOf(kActions))();
  launch();
}

void GraphLife::destroy() {
  step("destroy it", [this] {
    if (writer_.suitsStock) perf::finishAll();
    if (exec_) HIP_CALL(hipGraphExecDestroy, exec_.release());
    if (template_.graph) HIP_CALL(hipGraphDestroy, template_.graph.release());
  });
}

void GraphLife::create() {
  if (hasExec_) destroy();
  hasExec_ = false;
  inTemplate_ = {};
  capture_.reset();
  if (writer_.oneIn(writer_.hasLargeGraphs || writer_.hasConditionals ? 4 : 2)) {
    gpu_ = capture_.emplace(writer_, streams_, inTemplate_).gpu();
  } else {
    gpu_ = static_cast<int>(writer_.below(writer_.gpus));
    const bool spansGpus = !writer_.suitsStock && writer_.oneIn(2);
    Event* unwatched =
        !writer_.suitsStock && writer_.oneIn(4) ? &streams_.unwatchedEvent() : nullptr;
    inTemplate_ = Dag::makeRandom(
        writer_, {.gpu = gpu_, .spansGpus = spansGpus, .unwatchedEvent = unwatched});
    if (!writer_.suitsStock && writer_.oneIn(4)) {
      inTemplate_.startWithWait(streams_.eventForNodes(streams_.any().gpu));
    }
    if (!writer_.suitsStock && writer_.oneIn(4)) {
      inTemplate_.endWithRecord(streams_.eventForNodes(gpu_));
    }
  }
  if (inTemplate_.nodes.empty()) return create();
  express(inTemplate_, template_);
  hasTemplate_ = namesBodies_ = canBeMadeAgain_ = true;
  instantiate();
}

void GraphLife::express(const Dag& dag, Template& result) {
  if (capture_) return capture_->write(dag, result, objects_);
  Objects objects = objects_;
  for (const Dag::Node& node : dag.nodes) {
    if (node.kind == Kind::Wait || node.kind == Kind::Record) objects |= node.event->objects;
  }
  writer_.step(gpu_, objects, fmt::format("graph {}: add{}", number_, dag.text()),
               [dag, &result] { result.graph = dag.build(result.nodes); });
}

void GraphLife::instantiate() {
  if (!hasTemplate_) return;
  step("instantiate", [this] {
    if (writer_.suitsStock && exec_) perf::finishAll();
    if (exec_) HIP_CALL(hipGraphExecDestroy, exec_.release());
    exec_ = perf::instantiate(template_.graph);
  });
  inExec_ = inTemplate_;
  hasExec_ = namesExecsNodes_ = true;
  lastLaunch_ = {};
}

void GraphLife::launch() { launchIn(writer_.suitsStock ? streams_.anyOn(gpu_) : streams_.any()); }

void GraphLife::launchIn(Stream& stream) {
  Event* const awaited =
      inExec_.nodes.front().kind == Kind::Wait ? inExec_.nodes[0].event : nullptr;
  Event* const recorded =
      inExec_.nodes.back().kind == Kind::Record ? inExec_.nodes.back().event : nullptr;
  const Access access = inExec_.access();
  const size_t longest = 1 + 600 / (inExec_.nodes.size() + 5);
  for (size_t count = writer_.oneIn(2) ? 1 : writer_.anyLength(3, longest); count > 0; --count) {
    // An exec's launches run one after another.
    streams_.admit(stream, access, writer_.suitsStock ? Clock{} : lastLaunch_, awaited);
    Objects objects = objects_ | stream.objects;
    if (awaited != nullptr) objects |= awaited->objects;
    if (recorded != nullptr) objects |= recorded->objects;
    writer_.step(stream.gpu, objects,
                 fmt::format("graph {}: launch in stream {}", number_, stream.index),
                 [this, &stream] { HIP_CALL(hipGraphLaunch, exec_.get(), stream.handle); });
    inExec_.applyTo(writer_.model);
    lastLaunch_ = stream.clock;
    if (recorded != nullptr) recorded->clock = stream.clock;
  }
}

// So each launch is still in flight at each later edit.
void GraphLife::editBehindGate() {
  if (writer_.suitsStock || !writer_.oneIn(2)) return;
  Stream& stream = streams_.any();
  const auto gate = std::make_shared<Gate>();
  // It counts as a write, so that the program does not end before the gate has been passed.
  streams_.admit(stream, {{}, cellsFrom(firstOf(kPinned))});
  writer_.step(
      stream.gpu, objects_ | stream.objects, fmt::format("close a gate in stream {}", stream.index),
      [gate, &stream] { HIP_CALL(hipLaunchHostFunc, stream.handle, Gate::await, gate.get()); });
  constexpr std::array kEdits = {&GraphLife::editExec, &GraphLife::editExec, &GraphLife::toggle,
                                 &GraphLife::toggle, &GraphLife::editTemplateAndUpdate};
  for (size_t rounds = 1 + writer_.below(8); rounds > 0; --rounds) {
    launchIn(stream);
    for (size_t edits = writer_.below(4); edits > 0; --edits) (this->*writer_.anyOf(kEdits))();
  }
  step("open the gate", [gate] { gate->opener.set_value(); });
}

// An exec times a few early launches, and changes its schedule once they have finished. Changes
// come at any stage of that, and some make it start again.
void GraphLife::relaunchUntilLearnt() {
  constexpr size_t kMostNodes = 100;
  if (inExec_.nodes.size() > kMostNodes) return;
  constexpr std::array kEdits = {&GraphLife::editExec, &GraphLife::toggle,
                                 &GraphLife::editTemplateAndUpdate};
  for (size_t rounds = 4 + writer_.below(10); rounds > 0; --rounds) {
    Stream& stream = writer_.suitsStock ? streams_.anyOn(gpu_) : streams_.any();
    launchIn(stream);
    if (!writer_.oneIn(4)) streams_.synchronize(stream);
    if (writer_.oneIn(3)) (this->*writer_.anyOf(kEdits))();
  }
}

void GraphLife::upload() {
  Stream& stream = streams_.anyOn(gpu_);
  writer_.step(gpu_, objects_ | stream.objects,
               fmt::format("graph {}: upload in stream {}", number_, stream.index),
               [this, &stream] { HIP_CALL(hipGraphUpload, exec_.get(), stream.handle); });
}

void GraphLife::setAnyNode(Dag& dag, bool inExec) {
  const Dag::Path path = dag.anyPath(writer_, namesBodies_);
  const Dag::Node& node = dag.nodeAt(path);
  const std::string text =
      fmt::format("set node {} of the {}: ", path, inExec ? "exec" : "template");
  if (node.kind == Kind::UnwatchedRecord && inExec) {
    return step(text + "the same event", [this, path, event = node.event] {
      HIP_CALL(hipGraphExecEventRecordNodeSetEvent, exec_.get(), template_.nodeAt(path),
               event->handle);
    });
  }
  if (!hasSetter(node) || (node.kind == Kind::Child && !inExec)) return;
  dag.vary(writer_, path);
  if (node.kind == Kind::Work) {
    return step(text + node.work->text(), [this, work = node.work, path, inExec] {
      HIP_CALL(hipSetDevice, work->gpu);
      work->setNode(inExec ? exec_.get() : nullptr, template_.nodeAt(path));
    });
  }
  step(text + node.inner[0].text(), [this, child = node.inner[0], path] {
    std::vector<NodeHandles> handles;
    HIP_CALL(hipGraphExecChildGraphNodeSetParams, exec_.get(), template_.nodeAt(path),
             child.build(handles).get());
  });
}

void GraphLife::editExec() {
  if (!namesExecsNodes_) return;
  for (size_t count = 1 + writer_.below(3); count > 0; --count) setAnyNode(inExec_, true);
}

void GraphLife::toggle() {
  const Dag::Path path = inExec_.anyPath(writer_, namesBodies_);
  Dag::Node& node = inExec_.nodeAt(path);
  if (!namesExecsNodes_ || node.kind != Kind::Work || node.work->kind == Work::Kind::Staged ||
      node.work->kind == Work::Kind::HostCall) {
    return;
  }
  if (writer_.suitsStock && !isChain(inExec_)) return;
  node.isEnabled = !node.isEnabled;
  step(fmt::format("{} node {}", node.isEnabled ? "enable" : "disable", path),
       [this, path, isEnabled = node.isEnabled] {
         HIP_CALL(hipGraphNodeSetEnabled, exec_.get(), template_.nodeAt(path), isEnabled);
       });
}

// An update leaves nodes enabled or disabled as they are.
void GraphLife::update(const Dag& dag, Template& source) {
  step("update the exec", [this, &source] { HIP_CALL(updateExec, exec_, source); });
  const Dag older = std::exchange(inExec_, dag);
  inExec_.enableAs(older);
}

void GraphLife::editTemplateAndUpdate() {
  if (!hasTemplate_) return;
  for (size_t count = writer_.below(4); count > 0; --count) setAnyNode(inTemplate_, false);
  update(inTemplate_, template_);
}

void GraphLife::updateFromAnotherTemplate() {
  if (!canBeMadeAgain_ || inExec_.allocates()) return;
  Dag newer = inExec_;
  for (size_t count = writer_.below(newer.nodes.size() + 1); count > 0; --count) {
    newer.vary(writer_, newer.anyPath(writer_, writer_.oneIn(2)));
  }
  express(newer, other_);
  update(newer, other_);
  step("destroy the other template", [this] { HIP_CALL(hipGraphDestroy, other_.graph.release()); });
}

void GraphLife::replaceByClone() {
  if (!hasTemplate_ || inTemplate_.allocates()) return;
  step("replace the template by its clone", [this] {
    hipGraph_t clone = nullptr;
    HIP_CALL(hipGraphClone, &clone, template_.graph.get());
    for (NodeHandles& node : template_.nodes) {
      if (node.last != nullptr) HIP_CALL(hipGraphNodeFindInClone, &node.last, node.last, clone);
    }
    HIP_CALL(hipGraphDestroy, template_.graph.release());
    template_.graph.reset(clone);
  });
  namesExecsNodes_ = namesBodies_ = false;
  if (writer_.oneIn(2)) instantiate();
}

void GraphLife::destroyNode() {
  const size_t index = writer_.below(inTemplate_.nodes.size());
  if (!hasTemplate_ || inTemplate_.allocates() || !hasSetter(inTemplate_.nodes[index]) ||
      precedesDecider(inTemplate_, index))
    return;
  step(fmt::format("destroy node {}", index), [this, index, bridges = inTemplate_.destroy(index)] {
    HIP_CALL(hipGraphDestroyNode, std::exchange(template_.nodes[index], {}).last);
    for (const auto& [from, to] : bridges) {
      HIP_CALL(hipGraphAddDependencies, template_.graph.get(), &template_.nodes[from].last,
               &template_.nodes[to].last, 1);
    }
  });
  refusal("update the exec", hipErrorGraphExecUpdateFailure,
          [this] { return updateExec(exec_, template_); });
  launch();
  canBeMadeAgain_ = canBeMadeAgain_ && !capture_;
  instantiate();
}

void GraphLife::destroyTemplate() {
  if (!hasTemplate_) return;
  step("destroy the template", [this] { HIP_CALL(hipGraphDestroy, template_.graph.release()); });
  hasTemplate_ = namesExecsNodes_ = false;
}

// Each must leave the template and the exec as they were.
void GraphLife::misuse() {
  const size_t index = writer_.below(inTemplate_.nodes.size());
  const Dag::Node& node = inTemplate_.nodes[index];
  if (!hasTemplate_ || !hasSetter(node)) return;
  const auto addEdge = [this, index](size_t from) {
    return hipGraphAddDependencies(template_.graph.get(), &template_.nodes[from].last,
                                   &template_.nodes[index].last, 1);
  };
  switch (writer_.below(writer_.suitsStock ? 3 : 5)) {
    case 0:
      return refusal(fmt::format("make node {} depend on itself", index), hipErrorInvalidValue,
                     [=] { return addEdge(index); });
    case 1:
      if (node.dependencies.empty()) return;
      return refusal(fmt::format("add an edge of node {} again", index), hipErrorInvalidValue,
                     [addEdge, from = node.dependencies[0]] { return addEdge(from); });
    case 2:
      return refusal(fmt::format("make a node of another graph depend on node {}", index),
                     hipErrorInvalidValue, [this, index] {
                       other_.graph = Dag().build(other_.nodes);
                       hipGraphNode_t added = nullptr;
                       return hipGraphAddEmptyNode(&added, other_.graph.get(),
                                                   &template_.nodes[index].last, 1);
                     });
    case 3:
      return refusal(fmt::format("add a node that depends twice on node {}", index),
                     hipErrorInvalidValue, [this, index] {
                       const std::array twice = {template_.nodes[index].last,
                                                 template_.nodes[index].last};
                       hipGraphNode_t added = nullptr;
                       return hipGraphAddEmptyNode(&added, template_.graph.get(), twice.data(), 2);
                     });
    default:
      if (!inTemplate_.allocates()) return;
      return refusal("instantiate a graph with memory nodes twice", hipErrorNotSupported, [this] {
        hipGraphExec_t second = nullptr;
        return hipGraphInstantiate(&second, template_.graph.get(), nullptr, nullptr, 0);
      });
  }
}

}  // namespace hipshot::differential
