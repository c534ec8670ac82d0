#include "graph/exec/exec.hpp"

#include <algorithm>

#include "base/handle_table.hpp"
#include "base/utility.hpp"
#include "graph/exec/memory_plan.hpp"
#include "host/steps.hpp"

namespace hipshot::graph {
namespace {

using work::Work;

constinit HandleTable<Exec, hipGraphExec_t, HandleKind::Exec> handles;

// HIP's rules for what an update may change in a node.
hipGraphExecUpdateResult judgeChange(const Task& older, const Work& newer) {
  if (const auto* launch = std::get_if<work::KernelLaunch>(&newer.operation())) {
    return older.kernel()->device == launch->kernel->device
               ? hipGraphExecUpdateSuccess
               : hipGraphExecUpdateErrorUnsupportedFunctionChange;
  }
  return std::visit(
      Overloaded{
          [](const work::Conditional& was, const work::Conditional& is) {
            return was.kind == is.kind ? hipGraphExecUpdateSuccess
                                       : hipGraphExecUpdateErrorNotSupported;
          },
          [](const work::Copy& was, const work::Copy& is) {
            return was.kind == is.kind ? hipGraphExecUpdateSuccess
                                       : hipGraphExecUpdateErrorParametersChanged;
          },
          [](const work::Allocate&, const work::Allocate&) {
            return hipGraphExecUpdateErrorNotSupported;
          },
          [](const work::Free&, const work::Free&) { return hipGraphExecUpdateErrorNotSupported; },
          [](const auto&, const auto&) { return hipGraphExecUpdateSuccess; },
      },
      older.work()->operation(), newer.operation());
}

// Calls `use` with the exit and the user objects of each graph.
template <class Use>
void forEachUserObjects(const Topology& topology, Use use) {
  for (const Topology::Subgraph& subgraph : topology.subgraphs()) {
    if (const Graph* graph = Graph::find(subgraph.graph)) use(subgraph.exit, graph->userObjects);
  }
}

// The device of the first node that dispatches.
device::Device& homeOf(std::span<const Node* const> nodes, device::Device& fallback) {
  const auto first = std::ranges::find_if(nodes, [](const Node* node) {
    return node != nullptr && node->work && node->work->route().dispatches();
  });
  return first != nodes.end() ? device::at((*first)->work->route().device) : fallback;
}

// By vertex, or empty if all are equal.
GraphVector<int8_t> ranksOf(const Topology& topology, std::span<const Node* const> nodes,
                            bool usesPriority) {
  GraphVector<int8_t> ranks;
  if (topology.isChain()) return ranks;
  for (Vertex vertex = 0; vertex < nodes.size(); ++vertex) {
    const Node* node = nodes[vertex];
    if (node == nullptr) continue;
    const int priority = usesPriority && node->notes ? node->notes->attributes.priority : 0;
    if (priority == 0 && !node->isFromSideStream) continue;
    ranks.resize(nodes.size());
    ranks[vertex] = rankOf(priority, node->isFromSideStream);
  }
  return ranks;
}

// Calls `use` with each event of the graph's nodes of that kind that other processes share.
template <class EventOperation, class Use>
void forEachSharedEvent(const CompiledGraph& compiled, Use use) {
  for (const channel::Commands::EventSignal& signal : compiled.events()) {
    const auto* node = std::get_if<EventOperation>(&signal.work->operation());
    if (node != nullptr && node->event->shared()) use(node->event->shared());
  }
}

}  // namespace

Exec::Exec(Topology topology, device::Device& home, uint64_t flags)
    : topology_(std::move(topology)), home_(home), compiled_(topology_, home), flags_(flags) {}

Exec::~Exec() = default;

hipGraphExec_t Exec::instantiate(const Graph& graph, device::Device& current, uint64_t flags) {
  GraphVector<const Node*> nodes;  // by vertex
  Topology flattened(graph, nodes);
  device::Device& home = homeOf(nodes, current);
  std::unique_ptr<Exec> exec(new Exec(std::move(flattened), home, flags));
  const Topology& topology = exec->topology_;

  exec->conditions_ = Conditions(topology, nodes);
  exec->compiled_.compile(
      nodes, exec->conditions_.assignDefaults(home),
      ranksOf(topology, nodes, (flags & hipGraphInstantiateFlagUseNodePriority) != 0));
  forEachUserObjects(topology, [&](Vertex exit, const UserObjects& objects) {
    if (!objects.empty()) exec->userObjects_[exit] = objects;
  });
  if (graph.hasMemoryNodes()) {
    exec->memory_ = std::make_unique<MemoryPlan>(
        topology, nodes, (flags & hipGraphInstantiateFlagAutoFreeOnLaunch) != 0);
  }
  exec->compiled_.reportIfAsked();
  exec->handle_ = handles.insert(exec.get());
  return exec.release()->handle_;
}

Exec* Exec::find(hipGraphExec_t handle) { return handles.find(handle); }

void Exec::destroy() {
  hipGraphExec_t handle = handle_;
  if (memory_) memory_->disown();
  deleteAfter(compiled_.lastLaunch(), this, sizeof(Exec) + compiled_.bytes());
  handles.erase(handle);
}

void Exec::launch(stream::Stream& stream) {
  channel::Channel& own = stream.beginWork();
  // A graph that begins on another GPU runs in a channel there, between the stream's other work.
  const bool isAtHome = &own.device() == &home_;
  channel::Channel& channel = isAtHome ? own : stream.companionOn(home_);
  std::optional<channel::Channel::CallersTurn> turn;
  if (isObservedBy(Observer::Tool)) [[unlikely]] {
    turn.emplace(channel);
  }
  std::unique_lock lock(lock_);
  compiled_.prepareLaunch();

  if (!isAtHome) channel.follow(own);
  if (!compiled_.lastLaunch().isOn(channel)) channel.follow(compiled_.lastLaunch());
  forEachSharedEvent<work::EventWait>(
      compiled_, [&](const auto& event) { host::followShared(event, channel); });

  if (memory_ || !conditions_.isEmpty()) [[unlikely]] {
    launchInTurn(channel);
  } else {
    compiled_.launch(channel);
  }
  if (!isAtHome || !compiled_.events().empty() || compiled_.copiesPageable() ||
      stream::launchesBlock()) [[unlikely]] {
    finishLaunch(stream, own, std::move(lock), turn);
  }
}

// Other execs may share its memory and its conditions.
void Exec::launchInTurn(channel::Channel& channel) {
  std::optional<MemoryPlan::Turn> memoryTurn;
  if (memory_) memoryTurn.emplace(*memory_, channel);
  const Conditions::Turn conditionsTurn(conditions_, channel);
  compiled_.launch(channel);
  conditionsTurn.finish(compiled_.lastLaunch());
  if (memoryTurn) memoryTurn->finish(compiled_.lastLaunch());
}

// What has to follow the packets of some launches. It may wait, so it first lets go of the lock,
// and ends the caller's turn, during which nobody else would publish the rest of the launch.
void Exec::finishLaunch(stream::Stream& stream, channel::Channel& own,
                        std::unique_lock<FastMutex> lock,
                        std::optional<channel::Channel::CallersTurn>& turn) {
  const channel::Point end = compiled_.lastLaunch();
  channel::Channel& channel = channel::Channel::of(*end.timeline);
  const bool copiesPageable = compiled_.copiesPageable();
  std::exception_ptr failure;
  try {
    forEachSharedEvent<work::EventRecord>(
        compiled_, [&](const auto& event) { host::recordShared(event, channel); });
  } catch (const std::exception&) {
    failure = std::current_exception();  // The graph runs, so its stream must still follow it.
  }
  lock.unlock();
  turn.reset();

  try {
    own.follow(channel);
  } catch (const std::exception&) {
    end.wait();  // Later work could not be put behind it.
  }
  if (copiesPageable) channel.finishPageableCopies();
  if (stream::launchesBlock()) stream.synchronize();
  if (failure) std::rethrow_exception(failure);
}

void Exec::upload(stream::Stream& stream) {
  const std::scoped_lock lock(lock_);
  compiled_.prepare();
  const bool isAtHome = &stream.device() == &compiled_.home();
  channel::Channel& channel = isAtHome ? stream.channel() : stream.companionOn(compiled_.home());
  compiled_.prepareFor(channel);
  if (memory_) memory_->prepare(channel);
}

Vertex Exec::vertexOf(const Node& node) const {
  const std::optional<Vertex> vertex = topology_.vertexOf(node);
  if (!vertex) fail(hipErrorInvalidValue, "the node is not part of that executable graph");
  return *vertex;
}

Ref<const Work> Exec::workOf(Vertex vertex) const {
  const std::scoped_lock lock(lock_);
  return Ref(compiled_.task(vertex).work());
}

void Exec::setWork(Vertex vertex, const Work& work) {
  if (topology_.isInBody(vertex)) requireFitForBody(work.operation());
  const std::scoped_lock lock(lock_);
  if (!doTheSame(*compiled_.task(vertex).work(), work)) replace(vertex, work.operation(), &work);
}

void Exec::replace(Vertex vertex, const work::Operation& operation, const Work* work) {
  CompiledGraph::Change change = {Task(operation, work), vertex, &operation};
  compiled_.apply({&change, 1});
}

bool Exec::isEnabled(Vertex vertex) const {
  const std::scoped_lock lock(lock_);
  return compiled_.task(vertex).isEnabled();
}

void Exec::setEnabled(Vertex vertex, bool enabled) {
  const std::scoped_lock lock(lock_);
  compiled_.setEnabled(vertex, enabled);
}

std::optional<Exec::UpdateFailure> Exec::update(const Graph& graph) {
  return update(topology_.root(), graph);
}

std::optional<Exec::UpdateFailure> Exec::updateChild(Vertex child, const Graph& graph) {
  return update(topology_.subgraphOf(child), graph);
}

std::optional<Exec::UpdateFailure> Exec::update(const Topology::Subgraph& subgraph,
                                                const Graph& graph) {
  GraphVector<const Node*> nodes;
  const Topology newer(graph, nodes);
  GraphVector<Vertex> olderOf;
  if (const std::optional<Mismatch> mismatch = pairVertices(topology_, subgraph, newer, olderOf)) {
    return UpdateFailure{mismatch->reason, mismatch->vertex ? nodes[*mismatch->vertex] : nullptr};
  }

  const Conditions newerConditions(newer, nodes);

  // The tasks keep their work, so that the next update can tell which nodes have not changed.
  GraphVector<CompiledGraph::Change> changes;
  const auto change = [&](Vertex vertex, const Ref<const Work>& work) {
    changes.push_back({Task(work), vertex, work ? &work->operation() : nullptr});
  };
  Conditions::List olderConditions;
  const std::scoped_lock lock(lock_);
  for (Vertex vertex = 0; vertex < nodes.size(); ++vertex) {
    const Node* node = nodes[vertex];
    if (node == nullptr || !node->work) continue;
    const Task& older = compiled_.task(olderOf[vertex]);
    if (node->type == hipGraphNodeTypeConditional) {
      olderConditions.emplace_back(
          std::get<work::Conditional>(older.work()->operation()).condition);
    }
    if (older.work() != nullptr && doTheSame(*older.work(), *node->work)) continue;
    const hipGraphExecUpdateResult verdict = judgeChange(older, *node->work);
    if (verdict != hipGraphExecUpdateSuccess) return UpdateFailure{verdict, node};
    if (subgraph.isInBody) requireFitForBody(node->work->operation());
    if (changes.empty()) changes.reserve(nodes.size() - vertex);
    change(olderOf[vertex], node->work);
  }
  Conditions conditions = conditions_.replacing(std::move(olderConditions), newerConditions);
  if (conditions != conditions_) change(0, conditions.assignDefaults(compiled_.home()));

  HeldObjects newerObjects;
  forEachUserObjects(newer, [&](Vertex exit, const UserObjects& objects) {
    if (!objects.empty() || userObjects_.contains(olderOf[exit])) {
      newerObjects[olderOf[exit]] = objects;
    }
  });
  if (!newerObjects.empty()) lendToLaunches(newerObjects);
  if (!changes.empty()) compiled_.apply(changes);
  conditions_ = std::move(conditions);
  for (const auto& held : newerObjects) userObjects_.erase(held.first);
  std::erase_if(newerObjects, [](const auto& held) { return held.second.empty(); });
  userObjects_.merge(newerObjects);
  return std::nullopt;
}

// Gives the launches in flight references of their own to the objects that are to be replaced.
void Exec::lendToLaunches(const HeldObjects& replacements) {
  auto lent = std::make_unique<HeldObjects>();
  for (const auto& replacement : replacements) {
    const auto held = userObjects_.find(replacement.first);
    if (held != userObjects_.end()) lent->insert(*held);
  }
  if (lent->empty()) return;
  deleteAfter(compiled_.lastLaunch(), lent.get());
  std::ignore = lent.release();
}

}  // namespace hipshot::graph
