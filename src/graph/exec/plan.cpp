#include "graph/exec/plan.hpp"

#include <algorithm>

#include "graph/exec/batch_writer.hpp"
#include "graph/exec/branches.hpp"

namespace hipshot::graph {
namespace {

using device::DeviceSet;
using work::Lowering;
using work::Route;
using work::Work;
using Role = aql::Batch::Role;

constexpr uint32_t kQueues = device::QueuePool::kQueues;

}  // namespace

Plan::Plan(const Topology& topology, std::span<const Node* const> nodes, Ref<const Work> prologue,
           device::Device& fallback)
    : program_{.home = &fallback}, topology_(topology) {
  if (publication::publishesOnDevice())
    resident_ = std::make_unique<publication::ResidentProgram>();
  tasks_.reserve(nodes.size());
  const Work* first = tasks_.emplace_back(std::move(prologue)).work();
  // In stretches, so that a node is still in the cache when its arguments are written.
  constexpr size_t kStretch = 256;
  for (size_t start = 0; start < nodes.size(); start += kStretch) {
    for (size_t vertex = tasks_.size(); vertex < std::min(start + kStretch, nodes.size());
         ++vertex) {
      const Work* work = nodes[vertex] != nullptr ? nodes[vertex]->work.get() : nullptr;
      work != nullptr ? tasks_.emplace_back(work->operation(), work) : tasks_.emplace_back();
    }
    writeArguments(std::span(tasks_).subspan(start), [&](size_t index) -> const work::Operation& {
      return (start + index == 0 ? *first : *nodes[start + index]->work).operation();
    });
  }
  code_.markTidy();
  refresh();
}

// All blocks are taken before any is written: a lock between writes would wait for each to land.
template <class T, class OperationOf>
void Plan::writeArguments(std::span<T> tasks, OperationOf operationOf) {
  {
    TaskSlabs slabs;
    for (Task& task : tasks) {
      if (const code::Kernel* kernel = task.kernel()) code_.hold(*kernel);
      if (!task.route().dispatches()) continue;
      task.lower([&](const Lowering& lowering) {
        slabs.allocate(task, lowering.blockBytes() * (lowering.needsQueue() ? kQueues : 1));
      });
    }
  }
  for (size_t index = 0; index < tasks.size(); ++index) {
    std::byte* block = tasks[index].arguments();
    if (block == nullptr) continue;
    const Lowering lowering(operationOf(index));
    const uint8_t ordinal = tasks[index].route().device;
    unflushedDevices_ |= DeviceSet::of(ordinal);
    if (!lowering.needsQueue()) {
      lowering.writeArguments(block, nullptr);
      continue;
    }
    // There is a copy for each normal queue, and a launch picks one.
    picksArgumentsByQueue_ = true;
    device::QueuePool& queues = device::at(ordinal).queues;
    queues.createAll();
    for (size_t queue = 0; queue < kQueues; ++queue) {
      lowering.writeArguments(block + queue * lowering.blockBytes(), &queues[queue]);
    }
  }
  _mm_sfence();  // The thread that flushes them may be on another core.
}

// The arguments stay where they are, and a launch in a backlog keeps the old batches.
void Plan::reschedule() {
  program_ = {.home = program_.home};
  cooperativeDevices_ = {};
  bool hasHome = false;
  GraphVector<Route> routes(tasks_.size());
  for (Vertex vertex = 0; vertex < tasks_.size(); ++vertex) {
    const Route route = routes[vertex] = tasks_[vertex].route();
    if (route.kind == Route::Kind::Host && tasks_[vertex].kernel() != nullptr) {
      // The host starts it, but whoever waits for its GPU must wait for this graph.
      device::at(route.device).queues.createAll();
      program_.sideLaneDevices |= DeviceSet::of(route.device);
    }
    if (route.dispatches() && !std::exchange(hasHome, true)) {
      program_.home = &device::at(route.device);
    }
    if (route.kind == Route::Kind::CooperativeDispatch) {
      cooperativeDevices_ |= DeviceSet::of(route.device);
    }
  }
  schedule_ = makeSchedule(topology_, routes, home().ordinal);
  createBatches();
  if (resident_) resident_->outdateAll();
  needsNewSchedule_ = false;
}

uint32_t Plan::patchesOf(const Run& run) const {
  return run.signalPatches + (picksArgumentsByQueue_ ? run.maxPackets : 0);
}

void Plan::createBatches() {
  program_.signalCount = schedule_.signalCount;
  for (const auto& [number, vertex] : schedule_.events) {
    program_.events.push_back({number, Ref(tasks_[vertex].work())});
  }
  firstStale_ = Step::kNone;
  runs_.clear();
  runs_.reserve(schedule_.runs.size());
  uint32_t branchCount = 0;
  for (const Run& run : schedule_.runs) {
    const Step& first = schedule_.steps[run.first];
    aql::Batch& batch = program_.batches.append(aql::Batch::create(run.maxPackets, patchesOf(run)));
    batch.lane = first.lane;
    batch.endsWave = run.endsWave;
    if (run.branches) {
      batch.role = Role::Branch;
      batch.subject = branchCount++;
    } else if (first.kind == Route::Kind::Host) {
      batch.role = Role::HostStep;
      batch.subject = program_.pauses.hostSteps.size();
      program_.pauses.hostSteps.emplace_back();
    } else if (first.kind == Route::Kind::EventWait) {
      batch.role = Role::AwaitsEvent;
      batch.subject = std::ranges::lower_bound(schedule_.events, schedule_.waitsOf(first).back(),
                                               {}, &Schedule::EventSignal::number) -
                      schedule_.events.begin();
    }
    if (batch.role != Role::HostStep &&
        first.lane != aql::Lane{static_cast<uint8_t>(home().ordinal), 0}) {
      device::at(first.lane.device).queues.createAll();  // so that no launch has to
      program_.sideLaneDevices |= DeviceSet::of(first.lane.device);
    }
    runs_.push_back({&batch});
    markStale(runs_.size() - 1);
  }
  if (branchCount != 0) {
    program_.pauses.branches =
        std::make_shared<const std::vector<channel::Branch>>(linkBranches(schedule_, tasks_));
  }
}

// The batch is formed again before the next launch.
void Plan::markStale(uint32_t run) noexcept {
  if (std::exchange(runs_[run].isStale, true)) return;
  runs_[run].nextStale = std::exchange(firstStale_, run);
}

void Plan::noteEdit(Vertex vertex) noexcept {
  isPrepared_ = false;
  if (needsNewSchedule_) return;
  if (const uint32_t run = schedule_.steps[vertex].run; run != Step::kNone) markStale(run);
}

// A launch in a backlog keeps the old batch.
aql::Batch& Plan::writableBatch(uint32_t run) {
  aql::Batch*& batch = runs_[run].batch;
  const uint32_t patches = patchesOf(schedule_.runs[run]);
  if (batch->isShared() || batch->patchCapacity() < patches) {
    batch = &program_.batches.replace(*batch, batch->emptyCopy(patches));
  }
  return *batch;
}

void Plan::apply(std::span<Change> changes) {
  reclaim();
  code_.tidy(tasks_, lastLaunch_);
  const FreeArgumentsAtExit freeUnused(changes);
  writeArguments(changes,
                 [&](size_t index) -> const work::Operation& { return *changes[index].operation; });
  const bool mayBeInFlight = !lastLaunch_.isKnownReached();
  if (mayBeInFlight && retired_.capacity() - retired_.size() < changes.size()) {
    retired_.reserve(2 * retired_.size() + changes.size());
  }

  // Nothing fails from here on. The replaced tasks that no launch can be using stay in `changes`.
  for (Change& change : changes) {
    Task& task = tasks_[change.vertex];
    const Route route = change.route();
    needsNewSchedule_ |= route != task.route() || route.kind == Route::Kind::Branch;
    noteEdit(change.vertex);
    change.setEnabled(task.isEnabled());
    task.swap(change);
    if (mayBeInFlight && change.isFormed()) {
      change.dropOperation();
      retired_.push_back({std::move<Task&>(change), lastLaunch_});
    }
  }
}

void Plan::setEnabled(Vertex vertex, bool enabled) {
  if (tasks_[vertex].isEnabled() == enabled) return;
  noteEdit(vertex);
  tasks_[vertex].setEnabled(enabled);
}

// Launches finish in order, so what was retired first is free first. Asking the GPU takes a cache
// miss, so that is done once between launches.
void Plan::reclaim() {
  if (!std::exchange(mayReclaim_, false)) return;
  const auto first = retired_.begin() + reclaimed_;
  const auto end = std::find_if(first, retired_.end(),
                                [](const Retired& task) { return !task.lastUse.isReached(); });
  if (first == end) return;
  {
    TaskSlabs slabs;
    std::for_each(first, end, [&](Task& task) { slabs.free(task); });
  }
  reclaimed_ = end - retired_.begin();
  if (2 * reclaimed_ >= std::ssize(retired_)) {
    retired_.erase(retired_.begin(), end);
    reclaimed_ = 0;
  }
}

void Plan::refresh() {
  if (needsNewSchedule_) reschedule();
  for (; firstStale_ != Step::kNone; firstStale_ = runs_[firstStale_].nextStale) {
    form(firstStale_);
    runs_[firstStale_].isStale = false;
    if (resident_) resident_->outdate(firstStale_);
  }
  for (size_t i = 0; i < program_.events.size(); ++i) {
    const Work* work = tasks_[schedule_.events[i].vertex].work();
    if (program_.events[i].work.get() != work) program_.events[i].work = Ref(work);
  }
  if (mayBeResident()) {
    unflushedDevices_ |= DeviceSet::of(home());
    resident_->update(program_, lastLaunch_);
  }
  for (const device::Device& device : std::exchange(unflushedDevices_, {})) {
    device.flushGraphKernargs();
  }
  isPrepared_ = true;
}

void Plan::form(uint32_t run) {
  aql::Batch& batch = writableBatch(run);
  BatchWriter writer(batch);
  const Vertex first = schedule_.runs[run].first;
  if (batch.role == Role::HostStep) return formHostStep(batch, first);
  if (batch.role == Role::Branch) {
    const Step& tested = schedule_.steps[first];
    if (tested.wakesHost) batch.addHostWait(tested.signal);
    return;
  }

  for (Vertex vertex = first; vertex != Step::kNone; vertex = schedule_.steps[vertex].nextInRun) {
    const Step& step = schedule_.steps[vertex];
    writer.waitFor(schedule_.waitsOf(step));
    if (step.acquiresSystem) writer.acquireSystem();
    if (Task& task = tasks_[vertex]; step.dispatches() && task.isEnabled()) {
      if (task.route().followsRelease) writer.releaseSystem();
      task.markFormed();
      task.lower([&](const Lowering& lowering) __attribute__((always_inline)) {
        writer.dispatch(lowering.packet(task.arguments()),
                        lowering.needsQueue() ? lowering.blockBytes() : 0);
      });
    }
    if (step.signal != Step::kNone) {
      writer.complete(step.signal, step.releasesSystem ? aql::Scope::System : aql::Scope::None);
    }
    if (step.wakesHost) writer.complete(channel::Program::kWakeSignal, aql::Scope::None);
  }
  writer.finish();
}

void Plan::formHostStep(aql::Batch& batch, Vertex vertex) {
  for (const uint32_t signal : schedule_.waitsOf(schedule_.steps[vertex])) {
    batch.addHostWait(signal);
  }
  Ref<const Work>& work = program_.pauses.hostSteps[batch.subject];
  if (work && work::copiesPageable(work->operation())) --program_.pageableCopies;
  work = Ref(tasks_[vertex].isEnabled() ? tasks_[vertex].work() : nullptr);
  if (work && work::copiesPageable(work->operation())) ++program_.pageableCopies;
}

}  // namespace hipshot::graph
