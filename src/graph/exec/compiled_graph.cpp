// Making a compiled graph, and launching it.

#include "graph/exec/compiled_graph.hpp"

#include <algorithm>

#include "device/quirks.hpp"
#include "graph/schedule/scheduler.hpp"
#include "publication/choice.hpp"

namespace hipshot::graph {

using device::QueuePool;
using work::Lowering;
using work::Route;
using work::Work;

CompiledGraph::CompiledGraph(const Topology& topology, device::Device& home)
    : publication_(publication::chosen(home)), commands_{.home = &home}, topology_(topology) {}

void CompiledGraph::compile(std::span<const Node* const> nodes, Ref<const Work> prologue,
                            GraphVector<int8_t> ranks) {
  ranks_ = std::move(ranks);
  createTasks(nodes, std::move(prologue));
  schedule();
  createBatches();
  finishBatches();
}

// Forms the packets of those that are stale, and makes all that they name visible to the GPU.
void CompiledGraph::finishBatches() {
  traced_ = nullptr;
  formStaleBatches();
  publication_->update(commands_, launches_);
  flushArguments();
  isPrepared_ = true;
}

void CompiledGraph::launch(channel::Channel& channel) {
  std::optional<channel::Channel::Pin> pin;
  if (commands_.namesQueues) [[unlikely]] {
    bindQueues(pin.emplace(channel, &commands_));
  }
  nextLaunch_.keptSignals = isLearning_ ? learner_->signalsToKeep() : nullptr;
  launches_.prepareNext(channel);
  nextLaunch_.traced = isTraced_ ? &tracedGraph() : nullptr;
  // Observers need each dispatch to be a packet that the host publishes, as it is by default.
  const channel::Ticket end =
      isTraced_ || isObservedBy(Observer::Tool)
          ? channel.launch(commands_, nextLaunch_)
          : publication_->launch(commands_, nextLaunch_, channel, launches_);
  launches_.add(channel, end);
  nextLaunch_ = {};
  if (reportedLaunches_ != nullptr) [[unlikely]] {
    ++*reportedLaunches_;
  }
  if (isLearning_) learner_->afterLaunch(lastLaunch());
}

void CompiledGraph::prepareFor(channel::Channel& channel) {
  const channel::Channel::Pin pin(channel, &commands_);
  if (commands_.namesQueues) bindQueues(pin);
  publication_->prepareFor(pin.ownQueue(), launches_);
}

// In groups, so that a node is still in the cache when its arguments are written. All of a
// group's blocks are taken before any is written: a lock between writes would wait for each to
// land.
void CompiledGraph::createTasks(std::span<const Node* const> nodes, Ref<const Work> prologue) {
  constexpr Vertex kGroup = 256;
  const auto workOf = [&](Vertex vertex) {
    return nodes[vertex] != nullptr ? nodes[vertex]->work.get()
           : vertex == 0            ? prologue.get()
                                    : nullptr;
  };
  tasks_.reserve(nodes.size());
  for (Vertex start = 0; start < nodes.size(); start += kGroup) {
    const Vertex end = std::min<size_t>(start + kGroup, nodes.size());
    for (Vertex vertex = start; vertex < end; ++vertex) {
      const Work* work = workOf(vertex);
      work != nullptr ? tasks_.emplace_back(work->operation(), work) : tasks_.emplace_back();
    }
    {
      TaskSlabs slabs;
      for (Task& task : std::span(tasks_).subspan(start)) allocateArguments(task, slabs);
    }
    for (Vertex vertex = start; vertex < end; ++vertex) {
      if (tasks_[vertex].arguments() == nullptr) continue;
      writeArguments(tasks_[vertex], workOf(vertex)->operation(), nullptr);
      argumentBytes_ += tasks_[vertex].argumentBytes();
    }
  }
  _mm_sfence();  // The thread that flushes them may be on another core.
  code_.markTidy();
}

void CompiledGraph::allocateArguments(Task& task, TaskSlabs& slabs) {
  const Route route = task.route();
  if (const code::Kernel* kernel = task.kernel()) {
    code_.hold(*kernel);
  } else if (route.dispatches()) {
    slabs.unlock();
    work::loadOwnKernels(device::at(route.device));
  }
  if (!route.dispatches()) return;
  task.lower([&](const Lowering& lowering) { slabs.allocate(task, lowering.blockBytes()); });
}

void CompiledGraph::writeArguments(Task& task, const work::Operation& operation,
                                   const device::Queue* queue) {
  const Lowering lowering(operation);
  const uint8_t ordinal = task.route().device;
  if (lowering.needsQueue()) [[unlikely]] {
    // Any queue will do until a launch knows the right one.
    namedQueues_.resize(topology_.size());
    commands_.namesQueues = true;
    if (queue == nullptr) queue = &QueuePool::of(device::at(ordinal)).at(0);
  }
  lowering.writeArguments(task.arguments(), queue);
  unflushedDevices_ |= device::DeviceSet::of(ordinal);
}

// Writes the arguments again that name another queue than their lane has now.
void CompiledGraph::bindQueues(const channel::Channel::Pin& pin) {
  GraphVector<Change> changes;
  for (Vertex vertex = 0; vertex < tasks_.size(); ++vertex) {
    const Task& task = tasks_[vertex];
    if (task.arguments() == nullptr || task.kernel() == nullptr || !task.kernel()->needsQueue)
      continue;
    const device::Queue& queue = pin.queueOf(schedule_.placements[vertex].lane);
    const hsa_queue_t* named = namedQueues_[vertex];
    if (named == nullptr) named = QueuePool::of(queue.device).at(0).handle.get();
    if (named != queue.handle.get()) {
      changes.push_back({Task(Ref(task.work())), vertex, &task.work()->operation(), &queue});
    }
  }
  if (changes.empty()) return;
  apply(changes);
  prepare();
}

// The arguments stay where they are.
void CompiledGraph::schedule() {
  GraphVector<Route> routes(tasks_.size());
  for (Vertex vertex = 0; vertex < tasks_.size(); ++vertex) {
    Route& route = routes[vertex] = tasks_[vertex].route();
    // A loop arms its signals again, and a kernel may be the one to publish its body.
    if (route.kind == Route::Kind::EngineCopy && topology_.hasConditions()) {
      route.kind = Route::Kind::Dispatch;
    }
  }
  const ScheduleOptions usual = {.homeDevice = static_cast<uint8_t>(home().ordinal),
                                 .lanesPerDevice = QueuePool::lanesPerGraph(),
                                 .ringPackets = QueuePool::ringPackets(),
                                 .overlapsWithinLane = device::overlapsWithinQueue(home().isa),
                                 .timesDispatches = isTraced_,
                                 .ranks = ranks_};
  ScheduleOptions options = usual;
  if (learner_) learner_->advise(options);
  schedule_ = makeSchedule(topology_, routes, options);
  if (learner_ && learner_->isWorse(schedule_)) {
    learner_->dropLesson();
    schedule_ = makeSchedule(topology_, routes, usual);
  }
  // One that is under way has seen its graph's routes, since any change makes it forget.
  if (!learner_ || learner_->isWaiting()) {
    const bool suitsLearner = Learner::suits(schedule_, usual.homeDevice);
    if (!suitsLearner) learner_.reset();
    if (suitsLearner && !learner_) learner_ = std::make_unique<Learner>();
  }
  if (learner_) learner_->noteSchedule(schedule_, tasks_);
  isLearning_ = learner_ && !learner_->isSettled();
}

void CompiledGraph::flushArguments() {
  for (const device::Device& device : std::exchange(unflushedDevices_, {})) {
    device.flushGraphKernargs();
    nextLaunch_.hasNewArguments = true;
  }
}

void CompiledGraph::consultLearner() {
  prepare();  // An edit may have made the graph unfit for it.
  if (!isLearning_) return;
  if (learner_->beforeLaunch(launches_.count(), {topology_, ranks_, home()})) {
    needsNewSchedule_ = true;
    isPrepared_ = false;
  }
  isLearning_ = !learner_->isSettled();
  if (isLearning_ || !learner_->hasLesson()) return;
  prepare();
  if (learner_->hasLesson()) reportIfAsked();
}

size_t CompiledGraph::bytes() const {
  constexpr size_t kPerVertex = sizeof(Task) + sizeof(Placement) + sizeof(aql::Packet);
  return tasks_.size() * kPerVertex + topology_.edgeCount() * sizeof(Vertex) + argumentBytes_ +
         publication_->bytes();
}

}  // namespace hipshot::graph
