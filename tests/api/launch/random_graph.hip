#include <algorithm>
#include <span>

#include "random_graph.hpp"

namespace test {
namespace {

using Kind = RandomGraph::Kind;
using Step = RandomGraph::Step;

__host__ __device__ void compute(const Step& step, unsigned* cells, unsigned salt) {
  unsigned value = withDigit(cells[step.output], salt);
  for (unsigned i = 0; i < step.inputCount; ++i) value = withDigit(value, cells[step.inputs[i]]);
  cells[step.output] = value;
}

__global__ void plainKernel(Step step) { compute(step, step.cells, step.salt); }

// The salt passes through an array that can only live in scratch memory.
__global__ void scratchKernel(Step step) {
  constexpr unsigned kSize = 64;
  volatile unsigned table[kSize];
  for (unsigned i = 0; i < kSize; ++i) table[(i + step.salt) % kSize] = step.salt + i;
  compute(step, step.cells, table[step.salt % kSize]);
}

void hostFunction(void* data) {
  const Step& step = *static_cast<Step*>(data);
  compute(step, step.cells, step.salt);
}

// Up to two more than a node has bodies, so that each way out is taken.
__host__ __device__ unsigned decide(const Step& step, unsigned* cells, unsigned bodyCount) {
  compute(step, cells, step.salt);
  return cells[step.output] / 64 % (bodyCount + 2);
}

// A loop runs three times at most.
__host__ __device__ unsigned countRound(unsigned& rounds) { return rounds = (rounds % 3 + 1) % 3; }

__global__ void decideKernel(Step step, hipGraphConditionalHandle handle, unsigned bodyCount) {
  hipGraphSetConditional(handle, decide(step, step.cells, bodyCount));
}

__global__ void countRoundKernel(unsigned* rounds, hipGraphConditionalHandle handle) {
  hipGraphSetConditional(handle, countRound(*rounds));
}

bool isConditional(Kind kind) {
  return kind == Kind::If || kind == Kind::While || kind == Kind::Switch;
}

unsigned defaultOf(const Step& step) { return step.salt % 3; }

bool isKernel(Kind kind) { return kind == Kind::Kernel || kind == Kind::ScratchKernel; }

auto kernelOf(Kind kind) { return kind == Kind::Kernel ? plainKernel : scratchKernel; }

void addUnique(std::vector<unsigned>& cells, unsigned cell) {
  if (std::ranges::count(cells, cell) == 0) cells.push_back(cell);
}

}  // namespace

RandomGraph::RandomGraph(unsigned seed, const Options& options) : random_(seed), options_(options) {
  generate(options.nodes, {}, 0, false);
  const size_t cells = nodes_.size() + 1;  // The last is a constant, for copies without an input.
  REQUIRE_OK(hipHostMalloc(cells_.out(), cells * sizeof(unsigned),
                           hipHostMallocCoherent | hipHostMallocPortable));
  modelCells_.resize(cells);
  std::ranges::generate(modelCells_, std::ref(random_));
  auto* const pinned = static_cast<unsigned*>(cells_.get());
  std::ranges::copy(modelCells_, pinned);
  pageableCells_.resize(cells);
  modelPageableCells_.resize(cells);
  for (size_t index = 0; index < nodes_.size(); ++index) {
    nodes_[index].step.cells = pinned;
    nodes_[index].step.output = index;
    reroll(nodes_[index]);
  }
  *original_.out() = build().release();
}

// Appends one graph's nodes. Returns the cells that are final after it, the nearest first.
std::vector<unsigned> RandomGraph::generate(size_t count, const std::vector<unsigned>& readable,
                                            int depth, bool isInBody) {
  constexpr size_t kMaxReadable = 24;
  const size_t reach = 1 + below(12);
  std::vector<size_t> siblings;
  std::vector<std::vector<unsigned>> finalAfter;
  const auto nearestOf = [&](const std::vector<size_t>& positions) {
    std::vector<unsigned> cells = positions.empty() ? readable : std::vector<unsigned>();
    for (size_t rank = 0; rank < kMaxReadable && cells.size() < kMaxReadable; ++rank) {
      for (const size_t position : positions) {
        if (rank < finalAfter[position].size()) addUnique(cells, finalAfter[position][rank]);
      }
    }
    return cells;
  };

  std::vector<size_t> all;
  while (siblings.size() < count) {
    std::vector<size_t> positions;
    for (size_t tries = siblings.empty() || below(8) == 0 ? 0 : 1 + below(3); tries > 0; --tries) {
      const size_t position = siblings.size() - 1 - below(std::min(siblings.size(), reach));
      if (std::ranges::count(positions, position) == 0) positions.push_back(position);
    }
    Node node = {options_.kinds[below(options_.kinds.size())],
                 static_cast<int>(below(options_.gpus)), positions, nearestOf(positions)};
    const bool nests = node.kind == Kind::Child || isConditional(node.kind);
    const bool isForbidden = isInBody && (node.kind == Kind::Host || node.kind == Kind::Record);
    if (isForbidden || (nests && depth >= (node.kind == Kind::Child ? 2 : 3))) {
      node.kind = Kind::Kernel;
    }
    node.isInBody = isInBody;
    const size_t index = nodes_.size();
    nodes_.push_back(node);

    std::vector<unsigned> after = node.readable;
    if (node.kind == Kind::Child) {
      after = generate(1 + below(8), node.readable, depth + 1, isInBody);
    } else if (isConditional(node.kind)) {
      after = generateBodies(index, depth + 1);
    } else if (node.kind != Kind::Empty && node.kind != Kind::Record) {
      after.insert(after.begin(), index);
    }
    nodes_[index].end = nodes_.size();
    all.insert(all.begin(), siblings.size());
    siblings.push_back(index);
    finalAfter.push_back(after);
  }
  return nearestOf(all);
}

// Returns the cells that are final after the conditional node, whichever bodies have run.
std::vector<unsigned> RandomGraph::generateBodies(size_t index, int depth) {
  const Kind kind = nodes_[index].kind;
  nodes_[index].bodyCount = kind == Kind::While ? 1 : 1 + below(kind == Kind::If ? 2 : 4);
  nodes_[index].hasDecider = below(4) != 0;
  std::vector<unsigned> before = nodes_[index].readable;
  before.insert(before.begin(), index);
  std::vector<unsigned> after = before;
  for (unsigned count = 0; count < nodes_[index].bodyCount; ++count) {
    const size_t body = nodes_.size();
    nodes_.push_back({Kind::Body});
    // Now and then one has several waves.
    const size_t size = depth == 1 && below(40) == 0 ? 200 : below(7);
    const std::vector<unsigned> cells = generate(size, before, size > 7 ? 3 : depth, true);
    nodes_[body].end = nodes_.size();
    after.insert(after.begin(), cells.begin(),
                 cells.begin() + std::min<ptrdiff_t>(3, std::ssize(cells)));
  }
  return after;
}

void RandomGraph::reroll(Node& node) {
  Step& step = node.step;
  step.salt = random_();
  step.inputCount = std::min<size_t>(node.readable.size(), Step::kMaxInputs);
  std::copy_n(node.readable.begin(), step.inputCount, step.inputs);
  if (node.kind == Kind::Copy) {
    step.inputs[0] = step.inputCount == 0 ? nodes_.size() : step.inputs[below(step.inputCount)];
    node.toPageable = options_.pageableCopies && !node.isInBody && below(3) == 0;
  }
  if (isKernel(node.kind) && std::ranges::count(options_.kinds, Kind::ScratchKernel) != 0) {
    node.kind = below(4) == 0 ? Kind::ScratchKernel : Kind::Kernel;
  }
}

Graph RandomGraph::build() { return build(0, nodes_.size()); }

Graph RandomGraph::build(size_t first, size_t end) {
  Graph graph = makeGraph();
  childDepth_ += first != 0;
  addAll(graph, first, end);
  childDepth_ -= first != 0;
  return graph;
}

std::vector<hipGraphNode_t> RandomGraph::addAll(hipGraph_t graph, size_t first, size_t end) {
  std::vector<hipGraphNode_t> handles;
  for (size_t index = first; index < end; index = nodes_[index].end) {
    std::vector<hipGraphNode_t> after;
    for (const size_t position : nodes_[index].dependencies) after.push_back(handles[position]);
    REQUIRE_OK(hipSetDevice(nodes_[index].gpu));
    handles.push_back(add(graph, index, after));
    if (original_ == nullptr && childDepth_ == 0) nodes_[index].handle = handles.back();
  }
  REQUIRE_OK(hipSetDevice(0));
  return handles;
}

hipGraphNode_t RandomGraph::addConditional(hipGraph_t graph, size_t index,
                                           std::vector<hipGraphNode_t> after) {
  const Node& node = nodes_[index];
  const hipGraphConditionalHandle handle = makeCondition(graph, defaultOf(node.step));
  if (node.hasDecider) {
    after = {addKernel(graph, after, decideKernel, node.step, handle, node.bodyCount)};
  }
  const auto type = static_cast<hipGraphConditionalNodeType>(static_cast<int>(node.kind) -
                                                             static_cast<int>(Kind::If));
  const Conditional added = test::addConditional(graph, after, handle, type, node.bodyCount);
  size_t body = index + 1;
  for (hipGraph_t inner : added.bodies) {
    const std::vector<hipGraphNode_t> members = addAll(inner, body + 1, nodes_[body].end);
    if (node.kind == Kind::While) {
      // It may run beside the rest of the body, which the loop must wait for all the same.
      const auto some = std::span(members).first(members.size() / 2);
      addKernel(inner, {some.begin(), some.end()}, countRoundKernel, node.step.cells + body,
                handle);
    }
    body = nodes_[body].end;
  }
  return added.node;
}

unsigned* RandomGraph::destinationOf(const Node& node) {
  return (node.toPageable ? pageableCells_.data() : node.step.cells) + node.step.output;
}

hipMemsetParams RandomGraph::fillOf(const Node& node) {
  return {destinationOf(node), sizeof(unsigned), 1, 0, node.step.salt, 1};
}

hipHostNodeParams RandomGraph::hostCallOf(const Node& node) {
  return {hostFunction, &hostSteps_.emplace_back(node.step)};
}

hipGraphNode_t RandomGraph::add(hipGraph_t graph, size_t index,
                                const std::vector<hipGraphNode_t>& after) {
  const Node& node = nodes_[index];
  hipGraphNode_t handle = nullptr;
  const auto addWith = [&](auto function, auto... arguments) {
    REQUIRE_OK(function(&handle, graph, after.data(), after.size(), arguments...));
    return handle;
  };
  switch (node.kind) {
    case Kind::Kernel:
    case Kind::ScratchKernel: return addKernel(graph, after, kernelOf(node.kind), node.step);
    case Kind::Copy:
      return addWith(hipGraphAddMemcpyNode1D, destinationOf(node),
                     node.step.cells + node.step.inputs[0], sizeof(unsigned), hipMemcpyDefault);
    case Kind::Fill: {
      const hipMemsetParams fill = fillOf(node);
      return addWith(hipGraphAddMemsetNode, &fill);
    }
    case Kind::Host: {
      const hipHostNodeParams call = hostCallOf(node);
      return addWith(hipGraphAddHostNode, &call);
    }
    case Kind::Record: return addWith(hipGraphAddEventRecordNode, hipEvent_t{event_});
    case Kind::Child: {
      const Graph child = build(index + 1, node.end);
      return addWith(hipGraphAddChildGraphNode, hipGraph_t{child});
    }
    case Kind::If:
    case Kind::While:
    case Kind::Switch: return addConditional(graph, index, after);
    case Kind::Body:
    case Kind::Empty: break;
  }
  return addEmpty(graph, after);
}

hipError_t RandomGraph::set(hipGraphExec_t exec, size_t index) {
  const Node& node = nodes_[index];
  switch (node.kind) {
    case Kind::Kernel:
    case Kind::ScratchKernel: {
      const KernelParams<Step> launch(kernelOf(node.kind), node.step);
      return hipGraphExecKernelNodeSetParams(exec, node.handle, &launch.params);
    }
    case Kind::Copy:
      return hipGraphExecMemcpyNodeSetParams1D(exec, node.handle, destinationOf(node),
                                               node.step.cells + node.step.inputs[0],
                                               sizeof(unsigned), hipMemcpyDefault);
    case Kind::Fill: {
      const hipMemsetParams fill = fillOf(node);
      return hipGraphExecMemsetNodeSetParams(exec, node.handle, &fill);
    }
    case Kind::Host: {
      const hipHostNodeParams call = hostCallOf(node);
      return hipGraphExecHostNodeSetParams(exec, node.handle, &call);
    }
    case Kind::Record: return hipGraphExecEventRecordNodeSetEvent(exec, node.handle, event_);
    case Kind::Child:
      return hipGraphExecChildGraphNodeSetParams(exec, node.handle, build(index + 1, node.end));
    default: break;
  }
  return hipSuccess;
}

size_t RandomGraph::randomNamedNode() {
  size_t index = below(nodes_.size());
  while (nodes_[index].handle == nullptr) --index;
  return index;
}

void RandomGraph::editRandomNode(hipGraphExec_t exec) {
  const size_t index = randomNamedNode();
  if (isConditional(nodes_[index].kind)) return;  // Only an update changes one.
  for (size_t inner = index; inner < nodes_[index].end; ++inner) reroll(nodes_[inner]);
  REQUIRE_OK(hipSetDevice(nodes_[index].gpu));
  REQUIRE_OK(set(exec, index));
  REQUIRE_OK(hipSetDevice(0));
}

void RandomGraph::toggleRandomNode(hipGraphExec_t exec) {
  Node& node = nodes_[randomNamedNode()];
  if (!isKernel(node.kind) && node.kind != Kind::Copy && node.kind != Kind::Fill) return;
  node.enabled = !node.enabled;
  REQUIRE_OK(hipGraphNodeSetEnabled(exec, node.handle, node.enabled));
}

void RandomGraph::updateRandomNodes(hipGraphExec_t exec) {
  for (size_t count = below(nodes_.size() + 1); count > 0; --count) {
    reroll(nodes_[below(nodes_.size())]);
  }
  hipGraphNode_t culprit = nullptr;
  hipGraphExecUpdateResult result{};
  REQUIRE_OK(hipGraphExecUpdate(exec, build(), &culprit, &result));
}

void RandomGraph::launch(hipGraphExec_t exec, hipStream_t stream) {
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  for (Node& node : nodes_) node.condition = defaultOf(node.step);
  runModel(0, nodes_.size());
}

void RandomGraph::runModelOfConditional(size_t index) {
  Node& node = nodes_[index];
  if (node.hasDecider) node.condition = decide(node.step, modelCells_.data(), node.bodyCount);
  size_t body = index + 1;
  if (node.kind == Kind::While) {
    for (; node.condition != 0; node.condition = countRound(modelCells_[body])) {
      runModel(body + 1, nodes_[body].end);
    }
    return;
  }
  const unsigned chosen = node.kind == Kind::If ? node.condition == 0 : node.condition;
  if (chosen >= node.bodyCount) return;
  for (unsigned skipped = 0; skipped < chosen; ++skipped) body = nodes_[body].end;
  runModel(body + 1, nodes_[body].end);
}

void RandomGraph::runModel(size_t first, size_t end) {
  for (size_t index = first; index < end; index = nodes_[index].end) {
    const Node& node = nodes_[index];
    if (node.kind == Kind::Child) runModel(index + 1, node.end);
    if (isConditional(node.kind)) runModelOfConditional(index);
    if (!node.enabled) continue;
    const Step& step = node.step;
    unsigned& output = (node.toPageable ? modelPageableCells_ : modelCells_)[step.output];
    if (isKernel(node.kind) || node.kind == Kind::Host)
      compute(step, modelCells_.data(), step.salt);
    if (node.kind == Kind::Copy) output = modelCells_[step.inputs[0]];
    if (node.kind == Kind::Fill) output = step.salt;
  }
}

void RandomGraph::requireModelsResult() const {
  const auto* pinned = static_cast<const unsigned*>(cells_.get());
  REQUIRE(std::vector(pinned, pinned + modelCells_.size()) == modelCells_);
  REQUIRE(pageableCells_ == modelPageableCells_);
}

}  // namespace test
