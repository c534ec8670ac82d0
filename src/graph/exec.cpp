#include "graph/exec.hpp"

#include <algorithm>

#include "base/handle_table.hpp"
#include "base/utility.hpp"
#include "graph/memory_plan.hpp"
#include "stream/cooperative.hpp"

namespace hipshot::graph {
namespace {

using stream::Work;

constinit HandleTable<Exec, hipGraphExec_t, HandleKind::Exec> handles;

// Deletes the object now, or unprompted once `lastUse` is reached. If it throws, the caller still
// owns the object.
template <class T>
void deleteAfter(stream::Point lastUse, T* object) {
  if (lastUse.isReached()) {
    delete object;
  } else {
    lastUse.channel->afterReaching(lastUse.ticket, [object] { delete object; });
  }
}

// HIP's rules for what an update may change in a node.
hipGraphExecUpdateResult judgeChange(const Work& older, const Work& newer) {
  return std::visit(Overloaded{
                        [](const stream::KernelLaunch& was, const stream::KernelLaunch& is) {
                          return was.kernel->device == is.kernel->device
                                     ? hipGraphExecUpdateSuccess
                                     : hipGraphExecUpdateErrorUnsupportedFunctionChange;
                        },
                        [](const stream::Copy& was, const stream::Copy& is) {
                          return was.kind == is.kind ? hipGraphExecUpdateSuccess
                                                     : hipGraphExecUpdateErrorParametersChanged;
                        },
                        [](const stream::Allocate&, const stream::Allocate&) {
                          return hipGraphExecUpdateErrorNotSupported;
                        },
                        [](const stream::Free&, const stream::Free&) {
                          return hipGraphExecUpdateErrorNotSupported;
                        },
                        [](const auto&, const auto&) { return hipGraphExecUpdateSuccess; },
                    },
                    older.operation(), newer.operation());
}

// The user objects of the graph that a vertex is the entry of. Null for other vertices.
const UserObjects* objectsAt(Vertex vertex, const Graph& root, std::span<const Node* const> nodes) {
  if (vertex == 0) return &root.userObjects;
  const Node* node = nodes[vertex];
  return node != nullptr && node->child != nullptr ? &node->child->userObjects : nullptr;
}

}  // namespace

Exec::Exec(const Graph& graph, GraphVector<const Node*>& nodes, device::Device& current,
           uint64_t flags)
    : topology_(graph, nodes), flags_(flags) {
  GraphVector<Task> tasks(nodes.size());
  for (Vertex vertex = 0; vertex < nodes.size(); ++vertex) {
    if (nodes[vertex] != nullptr) tasks[vertex].work = nodes[vertex]->work;
    const UserObjects* objects = objectsAt(vertex, graph, nodes);
    if (objects != nullptr && !objects->empty()) userObjects_[vertex] = *objects;
  }
  plan_ = std::make_unique<Plan>(topology_, std::move(tasks), current);
  if (graph.hasMemoryNodes()) {
    memory_ = std::make_unique<MemoryPlan>(topology_, nodes,
                                           (flags & hipGraphInstantiateFlagAutoFreeOnLaunch) != 0);
  }
}

Exec::~Exec() = default;

hipGraphExec_t Exec::instantiate(const Graph& graph, device::Device& current, uint64_t flags) {
  GraphVector<const Node*> nodes;
  std::unique_ptr<Exec> exec(new Exec(graph, nodes, current, flags));
  exec->handle_ = handles.insert(exec.get());
  return exec.release()->handle_;
}

Exec* Exec::find(hipGraphExec_t handle) { return handles.find(handle); }

void Exec::destroy() {
  hipGraphExec_t handle = handle_;
  if (memory_) memory_->disown();
  deleteAfter(lastLaunch_, this);
  handles.erase(handle);
}

void Exec::launch(stream::Stream& stream) {
  std::unique_lock lock(lock_);
  if (plan_->needsNewSchedule()) [[unlikely]] {
    replan();
  }
  stream.withChannel([&](stream::Channel& channel) {
    device::Device& home = plan_->home();
    if (plan_->picksArgumentsByQueue() ? &channel.queue().pool == &home.queues
                                       : &channel.device() == &home) [[likely]] {
      return launchOn(channel);
    }
    stream::Channel& atHome = stream.companionOn(home);
    atHome.follow(channel);
    launchOn(atHome);
    channel.follow(atHome);
  });
  if (plan_->copiesPageable()) [[unlikely]] {
    stream::Channel& channel = *lastLaunch_.channel;
    lock.unlock();
    channel.finishPageableCopies();
  }
  if (stream::launchesBlock()) [[unlikely]] {
    if (lock) lock.unlock();
    stream.synchronize();
  }
}

void Exec::launchOn(stream::Channel& channel) {
  if (lastLaunch_.channel != &channel) channel.follow(lastLaunch_);
  const auto enqueuePackets = [&] { return lastLaunch_ = plan_->launch(channel); };
  const auto enqueue = [&] {
    if (memory_) [[unlikely]] {
      return memory_->launch(channel, enqueuePackets);
    }
    enqueuePackets();
  };
  if (plan_->cooperativeDevices() == 0) [[likely]] {
    return enqueue();
  }
  stream::takeCooperativeTurn(channel, plan_->cooperativeDevices(), enqueue);
}

void Exec::upload(stream::Stream& stream) {
  const std::scoped_lock lock(lock_);
  if (plan_->needsNewSchedule()) replan();
  plan_->prepare();
  if (memory_) stream.withChannel([this](stream::Channel& channel) { memory_->prepare(channel); });
}

Vertex Exec::vertexOf(const Node& node) const {
  const std::optional<Vertex> vertex = topology_.vertexOf(node);
  if (!vertex) fail(hipErrorInvalidValue, "the node is not part of that executable graph");
  return *vertex;
}

Ref<const Work> Exec::workOf(Vertex vertex) const {
  const std::scoped_lock lock(lock_);
  return plan_->tasks()[vertex].work;
}

bool Exec::isEnabled(Vertex vertex) const {
  const std::scoped_lock lock(lock_);
  return plan_->tasks()[vertex].enabled;
}

void Exec::setEnabled(Vertex vertex, bool enabled) {
  const std::scoped_lock lock(lock_);
  plan_->setEnabled(vertex, enabled);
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

  GraphVector<Plan::Change> changes;
  HeldObjects newerObjects;
  const std::scoped_lock lock(lock_);
  for (Vertex vertex = 0; vertex < nodes.size(); ++vertex) {
    const UserObjects* objects = objectsAt(vertex, graph, nodes);
    if (objects != nullptr && (!objects->empty() || userObjects_.contains(olderOf[vertex]))) {
      newerObjects[olderOf[vertex]] = *objects;
    }
    const Node* node = nodes[vertex];
    if (node == nullptr || !node->work) continue;
    const Work& older = *plan_->tasks()[olderOf[vertex]].work;
    if (doTheSame(older, *node->work)) continue;
    const hipGraphExecUpdateResult verdict = judgeChange(older, *node->work);
    if (verdict != hipGraphExecUpdateSuccess) return UpdateFailure{verdict, node};
    if (changes.empty()) changes.reserve(nodes.size() - vertex);
    changes.push_back({{node->work}, olderOf[vertex]});
  }
  if (!newerObjects.empty()) lendToLaunches(newerObjects);
  if (!changes.empty()) plan_->apply(changes);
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
  deleteAfter(lastLaunch_, lent.get());
  std::ignore = lent.release();
}

void Exec::replan() {
  GraphVector<Task> tasks = plan_->tasks();
  for (Task& task : tasks) task.arguments = {};
  auto successor = std::make_unique<Plan>(topology_, std::move(tasks), plan_->home());
  deleteAfter(plan_->lastLaunch(), plan_.get());
  std::ignore = plan_.release();
  plan_ = std::move(successor);
}

}  // namespace hipshot::graph
