#include "graph/exec/exec.hpp"

#include <algorithm>

#include "base/handle_table.hpp"
#include "base/utility.hpp"
#include "channel/cooperative.hpp"
#include "graph/exec/memory_plan.hpp"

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
  for (const Topology::Scope& scope : topology.scopes()) {
    if (const Graph* graph = Graph::find(scope.graph)) use(scope.exit, graph->userObjects);
  }
}

// The device of the first node that dispatches.
device::Device& homeOf(std::span<const Node* const> nodes, device::Device& fallback) {
  const auto first = std::ranges::find_if(nodes, [](const Node* node) {
    return node != nullptr && node->work && node->work->route().dispatches();
  });
  return first != nodes.end() ? device::at((*first)->work->route().device) : fallback;
}

}  // namespace

Exec::Exec(const Graph& graph, GraphVector<const Node*>& nodes, device::Device& current,
           uint64_t flags)
    : topology_(graph, nodes),
      conditions_(topology_, nodes),
      plan_(topology_, nodes, conditions_.assignDefaults(homeOf(nodes, current)), current),
      flags_(flags) {
  forEachUserObjects(topology_, [this](Vertex exit, const UserObjects& objects) {
    if (!objects.empty()) userObjects_[exit] = objects;
  });
  if (graph.hasMemoryNodes()) {
    memory_ = std::make_unique<MemoryPlan>(topology_, nodes,
                                           (flags & hipGraphInstantiateFlagAutoFreeOnLaunch) != 0);
  }
}

Exec::~Exec() = default;

hipGraphExec_t Exec::instantiate(const Graph& graph, device::Device& current, uint64_t flags) {
  GraphVector<const Node*> nodes;
  std::unique_ptr<Exec> exec(new Exec(graph, nodes, current, flags));
  exec->plan_.reportIfAsked();
  exec->handle_ = handles.insert(exec.get());
  return exec.release()->handle_;
}

Exec* Exec::find(hipGraphExec_t handle) { return handles.find(handle); }

void Exec::destroy() {
  hipGraphExec_t handle = handle_;
  if (memory_) memory_->disown();
  deleteAfter(plan_.lastLaunch(), this);
  handles.erase(handle);
}

bool Exec::runsOn(const channel::Channel& channel) const {
  return plan_.picksArgumentsByQueue() ? &channel.queue().pool == &plan_.home().queues
                                       : &channel.device() == &plan_.home();
}

void Exec::launch(stream::Stream& stream) {
  std::unique_lock lock(lock_);
  plan_.prepare();
  const channel::Point before = plan_.lastLaunch();
  try {
    stream.withChannel([&](channel::Channel& channel) {
      if (runsOn(channel)) [[likely]] {
        return launchOn(channel);
      }
      channel::Channel& atHome = stream.companionOn(plan_.home());
      atHome.follow(channel);
      launchOn(atHome);
      channel.follow(atHome);
    });
  } catch (const std::exception&) {
    if (plan_.lastLaunch() == before) throw;
    // The graph runs, but later work could not be put behind it. Waiting takes no memory.
    plan_.lastLaunch().wait();
  }
  if (plan_.copiesPageable()) [[unlikely]] {
    channel::Channel& channel = *plan_.lastLaunch().channel;
    lock.unlock();
    channel.finishPageableCopies();
  }
  if (stream::launchesBlock()) [[unlikely]] {
    if (lock) lock.unlock();
    stream.synchronize();
  }
}

void Exec::launchOn(channel::Channel& channel) {
  if (plan_.lastLaunch().channel != &channel) channel.follow(plan_.lastLaunch());
  const auto enqueuePackets = [&] { return plan_.launch(channel); };
  const auto enqueueInTurn = [&] {
    return conditions_.isEmpty() ? enqueuePackets() : conditions_.takeTurn(channel, enqueuePackets);
  };
  const auto enqueue = [&] {
    if (memory_) [[unlikely]] {
      return memory_->launch(channel, enqueueInTurn);
    }
    enqueueInTurn();
  };
  if (plan_.cooperativeDevices().isEmpty()) [[likely]] {
    return enqueue();
  }
  channel::takeCooperativeTurn(channel, plan_.cooperativeDevices(), enqueue);
}

void Exec::upload(stream::Stream& stream) {
  const std::scoped_lock lock(lock_);
  plan_.prepare();
  stream.withChannel([this](channel::Channel& channel) {
    if (runsOn(channel)) plan_.programFor(channel.queue());
    if (memory_) memory_->prepare(channel);
  });
}

Vertex Exec::vertexOf(const Node& node) const {
  const std::optional<Vertex> vertex = topology_.vertexOf(node);
  if (!vertex) fail(hipErrorInvalidValue, "the node is not part of that executable graph");
  return *vertex;
}

Ref<const Work> Exec::workOf(Vertex vertex) const {
  const std::scoped_lock lock(lock_);
  return Ref(plan_.task(vertex).work());
}

void Exec::setWork(Vertex vertex, const Work& work) {
  if (topology_.isInBody(vertex)) requireFitForBody(work.operation());
  const std::scoped_lock lock(lock_);
  if (!doTheSame(*plan_.task(vertex).work(), work)) replace(vertex, work.operation(), &work);
}

void Exec::replace(Vertex vertex, const work::Operation& operation, const Work* work) {
  Plan::Change change = {{operation, work}, vertex, &operation};
  plan_.apply({&change, 1});
}

bool Exec::isEnabled(Vertex vertex) const {
  const std::scoped_lock lock(lock_);
  return plan_.task(vertex).isEnabled();
}

void Exec::setEnabled(Vertex vertex, bool enabled) {
  const std::scoped_lock lock(lock_);
  plan_.setEnabled(vertex, enabled);
}

std::optional<Exec::UpdateFailure> Exec::update(const Graph& graph) {
  return update(topology_.root(), graph);
}

std::optional<Exec::UpdateFailure> Exec::updateChild(Vertex child, const Graph& graph) {
  return update(topology_.scopeOf(child), graph);
}

std::optional<Exec::UpdateFailure> Exec::update(const Topology::Scope& scope, const Graph& graph) {
  GraphVector<const Node*> nodes;
  const Topology newer(graph, nodes);
  GraphVector<Vertex> olderOf;
  if (const std::optional<Mismatch> mismatch = pairVertices(topology_, scope, newer, olderOf)) {
    return UpdateFailure{mismatch->reason, mismatch->vertex ? nodes[*mismatch->vertex] : nullptr};
  }

  const Conditions newerConditions(newer, nodes);

  // The tasks keep their work, so that the next update can tell which nodes have not changed.
  GraphVector<Plan::Change> changes;
  const auto change = [&](Vertex vertex, const Ref<const Work>& work) {
    changes.push_back({Task(work), vertex, work ? &work->operation() : nullptr});
  };
  Conditions::List olderConditions;
  const std::scoped_lock lock(lock_);
  for (Vertex vertex = 0; vertex < nodes.size(); ++vertex) {
    const Node* node = nodes[vertex];
    if (node == nullptr || !node->work) continue;
    const Task& older = plan_.task(olderOf[vertex]);
    if (node->type == hipGraphNodeTypeConditional) {
      olderConditions.emplace_back(
          std::get<work::Conditional>(older.work()->operation()).condition);
    }
    if (older.work() != nullptr && doTheSame(*older.work(), *node->work)) continue;
    const hipGraphExecUpdateResult verdict = judgeChange(older, *node->work);
    if (verdict != hipGraphExecUpdateSuccess) return UpdateFailure{verdict, node};
    if (scope.isInBody) requireFitForBody(node->work->operation());
    if (changes.empty()) changes.reserve(nodes.size() - vertex);
    change(olderOf[vertex], node->work);
  }
  Conditions conditions = conditions_.replacing(std::move(olderConditions), newerConditions);
  if (conditions != conditions_) change(0, conditions.assignDefaults(plan_.home()));

  HeldObjects newerObjects;
  forEachUserObjects(newer, [&](Vertex exit, const UserObjects& objects) {
    if (!objects.empty() || userObjects_.contains(olderOf[exit])) {
      newerObjects[olderOf[exit]] = objects;
    }
  });
  if (!newerObjects.empty()) lendToLaunches(newerObjects);
  if (!changes.empty()) plan_.apply(changes);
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
  deleteAfter(plan_.lastLaunch(), lent.get());
  std::ignore = lent.release();
}

}  // namespace hipshot::graph
