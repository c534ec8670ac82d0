#include "graph_life.hpp"

#include <fmt/format.h>

#include <utility>

namespace hipshot::differential {
namespace {

using Kind = Dag::Node::Kind;

bool hasSetter(const Dag::Node& node) {
  return node.kind == Kind::Child ||
         (node.kind == Kind::Work && node.work->kind != Work::Kind::Staged);
}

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
  if (writer_.oneIn(2)) {
    gpu_ = capture_.emplace(writer_, streams_, inTemplate_).gpu();
  } else {
    gpu_ = static_cast<int>(writer_.below(writer_.gpus));
    const bool spansGpus = !writer_.suitsStock && writer_.oneIn(2);
    inTemplate_ = Dag::makeRandom(writer_, {.gpu = gpu_, .spansGpus = spansGpus});
    if (!writer_.suitsStock && writer_.oneIn(4)) {
      inTemplate_.startWithWait(streams_.eventForNodes(streams_.any().gpu));
    }
    if (!writer_.suitsStock && writer_.oneIn(4)) {
      inTemplate_.endWithRecord(streams_.eventForNodes(gpu_));
    }
  }
  if (inTemplate_.nodes.empty()) return create();
  express(inTemplate_, template_);
  hasTemplate_ = canBeMadeAgain_ = true;
  instantiate();
}

void GraphLife::express(const Dag& dag, Template& result) {
  if (capture_) return capture_->write(dag, result, objects_);
  Objects objects = objects_;
  for (const Dag::Node& node : dag.nodes) {
    if (node.event != nullptr) objects |= node.event->objects;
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

void GraphLife::launch() {
  Stream& stream = writer_.suitsStock ? streams_.anyOn(gpu_) : streams_.any();
  Event* const awaited =
      inExec_.nodes.front().kind == Kind::Wait ? inExec_.nodes[0].event : nullptr;
  Event* const recorded =
      inExec_.nodes.back().kind == Kind::Record ? inExec_.nodes.back().event : nullptr;
  for (size_t count = writer_.oneIn(4) ? 3 : 1; count > 0; --count) {
    // An exec's launches run one after another.
    streams_.admit(stream, inExec_.access(), writer_.suitsStock ? Clock{} : lastLaunch_, awaited);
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

void GraphLife::upload() {
  Stream& stream = streams_.anyOn(gpu_);
  writer_.step(gpu_, objects_ | stream.objects,
               fmt::format("graph {}: upload in stream {}", number_, stream.index),
               [this, &stream] { HIP_CALL(hipGraphUpload, exec_.get(), stream.handle); });
}

void GraphLife::setNode(Dag& dag, size_t index, bool inExec) {
  if (!hasSetter(dag.nodes[index]) || (dag.nodes[index].kind == Kind::Child && !inExec)) return;
  dag.vary(writer_, index);
  const Dag::Node& node = dag.nodes[index];
  const std::string text =
      fmt::format("set node {} of the {}: ", index, inExec ? "exec" : "template");
  if (node.kind == Kind::Work) {
    return step(text + node.work->text(), [this, work = node.work, index, inExec] {
      HIP_CALL(hipSetDevice, work->gpu);
      work->setNode(inExec ? exec_.get() : nullptr, template_.nodes[index].last);
    });
  }
  step(text + node.child[0].text(), [this, child = node.child[0], index] {
    std::vector<NodeHandles> handles;
    HIP_CALL(hipGraphExecChildGraphNodeSetParams, exec_.get(), template_.nodes[index].last,
             child.build(handles).get());
  });
}

void GraphLife::editExec() {
  if (!namesExecsNodes_) return;
  for (size_t count = 1 + writer_.below(3); count > 0; --count) {
    setNode(inExec_, writer_.below(inExec_.nodes.size()), true);
  }
}

void GraphLife::toggle() {
  const size_t index = writer_.below(inExec_.nodes.size());
  Dag::Node& node = inExec_.nodes[index];
  if (!namesExecsNodes_ || node.kind != Kind::Work || node.work->kind == Work::Kind::Staged ||
      node.work->kind == Work::Kind::HostCall) {
    return;
  }
  node.isEnabled = !node.isEnabled;
  step(fmt::format("{} node {}", node.isEnabled ? "enable" : "disable", index),
       [this, index, isEnabled = node.isEnabled] {
         HIP_CALL(hipGraphNodeSetEnabled, exec_.get(), template_.nodes[index].last, isEnabled);
       });
}

// An update leaves nodes enabled or disabled as they are.
void GraphLife::update(const Dag& dag, Template& source) {
  step("update the exec", [this, &source] { HIP_CALL(updateExec, exec_, source); });
  const Dag older = std::exchange(inExec_, dag);
  for (size_t index = 0; index < older.nodes.size(); ++index) {
    inExec_.nodes[index].isEnabled = older.nodes[index].isEnabled;
  }
}

void GraphLife::editTemplateAndUpdate() {
  if (!hasTemplate_) return;
  for (size_t count = writer_.below(4); count > 0; --count) {
    setNode(inTemplate_, writer_.below(inTemplate_.nodes.size()), false);
  }
  update(inTemplate_, template_);
}

void GraphLife::updateFromAnotherTemplate() {
  if (!canBeMadeAgain_ || inExec_.allocates()) return;
  Dag newer = inExec_;
  for (size_t count = writer_.below(newer.nodes.size() + 1); count > 0; --count) {
    newer.vary(writer_, writer_.below(newer.nodes.size()));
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
  namesExecsNodes_ = false;
  if (writer_.oneIn(2)) instantiate();
}

void GraphLife::destroyNode() {
  const size_t index = writer_.below(inTemplate_.nodes.size());
  if (!hasTemplate_ || inTemplate_.allocates() || !hasSetter(inTemplate_.nodes[index])) return;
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
