#include "graph/plan.hpp"

#include <algorithm>
#include <bit>

#include "graph/batch_writer.hpp"
#include "stream/lowering.hpp"

namespace hipshot::graph {
namespace {

using stream::Lowering;
using stream::Route;
using stream::Work;

constexpr uint32_t kQueues = device::QueuePool::kQueues;

}  // namespace

Plan::Plan(const Topology& topology, GraphVector<Task> tasks, device::Device& fallback)
    : tasks_(std::move(tasks)) {
  GraphVector<Route> routes(tasks_.size());
  for (Vertex vertex = 0; vertex < tasks_.size(); ++vertex) {
    const Route route = routes[vertex] = tasks_[vertex].route();
    if (route.kind == Route::Kind::Host &&
        std::holds_alternative<stream::KernelLaunch>(tasks_[vertex].work->operation())) {
      // The host starts it, but whoever waits for its GPU must wait for this graph.
      device::at(route.device).queues.createAll();
      program_.sideLaneDevices |= uint64_t{1} << route.device;
    }
    if (route.dispatches() && program_.home == nullptr) program_.home = &device::at(route.device);
    if (route.kind == Route::Kind::CooperativeDispatch) {
      cooperativeDevices_ |= uint64_t{1} << route.device;
    }
  }
  if (program_.home == nullptr) program_.home = &fallback;

  schedule_ = makeSchedule(topology, routes, home().ordinal);
  writeArguments(std::span(tasks_));
  createBatches();
  refresh();
}

// All blocks are taken before any is written: a lock between writes would wait for each to land.
template <class T>
void Plan::writeArguments(std::span<T> tasks) {
  {
    TaskSlabs slabs;
    for (Task& task : tasks) {
      if (!task.route().dispatches()) continue;
      const Lowering lowering(task.work->operation());
      slabs.allocate(task, lowering.blockBytes() * (lowering.needsQueue() ? kQueues : 1));
    }
  }
  for (Task& task : tasks) {
    if (task.arguments.address == nullptr) continue;
    const Lowering lowering(task.work->operation());
    task.writtenAfter = launches_;
    unflushedDevices_ |= uint64_t{1} << task.route().device;
    if (!lowering.needsQueue()) {
      lowering.writeArguments(task.arguments.address, nullptr);
      continue;
    }
    // There is a copy for each normal queue, and a launch picks one.
    picksArgumentsByQueue_ = true;
    device::QueuePool& queues = device::at(task.route().device).queues;
    queues.createAll();
    for (size_t queue = 0; queue < kQueues; ++queue) {
      lowering.writeArguments(task.arguments.address + queue * lowering.blockBytes(),
                              &queues[queue]);
    }
  }
  _mm_sfence();  // The thread that flushes them may be on another core.
}

uint32_t Plan::patchesOf(const Run& run) const {
  return run.signalPatches + (picksArgumentsByQueue_ ? run.maxPackets : 0);
}

void Plan::createBatches() {
  program_.signalCount = schedule_.signalCount;
  for (const auto& [number, vertex] : schedule_.events) {
    program_.events.push_back({number, tasks_[vertex].work});
  }
  runs_.reserve(schedule_.runs.size());
  for (const Run& run : schedule_.runs) {
    const Step& first = schedule_.steps[run.first];
    aql::Batch& batch = program_.batches.append(aql::Batch::create(run.maxPackets, patchesOf(run)));
    batch.lane = first.lane;
    batch.endsWave = run.endsWave;
    if (first.kind == Route::Kind::EventWait) {
      const uint32_t signal = schedule_.waitsOf(first).back();
      batch.awaitedEvent =
          std::ranges::lower_bound(schedule_.events, signal, {}, &Schedule::EventSignal::number) -
          schedule_.events.begin();
    }
    runs_.push_back({&batch});
    if (first.kind == Route::Kind::Host) {
      batch.pause = program_.hostSteps.size();
      program_.hostSteps.emplace_back();
    } else if (first.lane != aql::Lane{static_cast<uint8_t>(home().ordinal), 0}) {
      device::at(first.lane.device).queues.createAll();  // so that no launch has to
      program_.sideLaneDevices |= uint64_t{1} << first.lane.device;
    }
    markStale(run.first);
  }
}

// The batch is formed again before the next launch.
void Plan::markStale(Vertex vertex) noexcept {
  const uint32_t run = schedule_.steps[vertex].run;
  if (run == Step::kNone || std::exchange(runs_[run].isStale, true)) return;
  runs_[run].nextStale = std::exchange(firstStale_, run);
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
  const FreeArgumentsAtExit freeUnused(changes);
  writeArguments(changes);
  const bool mayBeInFlight = !lastLaunch_.isKnownReached();
  if (mayBeInFlight && retired_.capacity() - retired_.size() < changes.size()) {
    retired_.reserve(2 * retired_.size() + changes.size());
  }

  // Nothing fails from here on. The replaced tasks that no launch can be using stay in `changes`.
  for (Change& change : changes) {
    markStale(change.vertex);
    Task& task = tasks_[change.vertex];
    needsNewSchedule_ |= change.route() != task.route();
    change.enabled = task.enabled;
    std::swap<Task>(task, change);
    if (mayBeInFlight && change.arguments.address != nullptr && change.writtenAfter != launches_) {
      if (!isNeededForCode(*change.work)) change.work = nullptr;
      retired_.push_back({std::exchange<Task>(change, {}), lastLaunch_});
    }
  }
}

// Tasks retired between two launches are freed together, so one of them can keep their code loaded.
bool Plan::isNeededForCode(const Work& retired) {
  const auto* launch = std::get_if<stream::KernelLaunch>(&retired.operation());
  if (launch == nullptr) return false;
  return std::exchange(retiredCode_, &launch->kernel->owner) != &launch->kernel->owner;
}

void Plan::setEnabled(Vertex vertex, bool enabled) {
  if (tasks_[vertex].enabled == enabled) return;
  markStale(vertex);
  tasks_[vertex].enabled = enabled;
}

// Launches finish in order, so what was retired first is free first. Asking the GPU takes a cache
// miss, so that is done once between launches.
void Plan::reclaim() {
  if (std::exchange(reclaimedAfter_, launches_) == launches_) return;
  retiredCode_ = nullptr;
  const auto first = retired_.begin() + reclaimed_;
  const auto end = std::find_if(first, retired_.end(),
                                [](const Retired& task) { return !task.lastUse.isReached(); });
  if (first == end) return;
  {
    TaskSlabs slabs;
    std::for_each(first, end, [&](Task& task) { slabs.free(task); });
  }
  std::fill(first, end, Retired{});
  reclaimed_ = end - retired_.begin();
  if (2 * reclaimed_ >= std::ssize(retired_)) {
    retired_.erase(retired_.begin(), end);
    reclaimed_ = 0;
  }
}

void Plan::refresh() {
  for (; firstStale_ != Step::kNone; firstStale_ = runs_[firstStale_].nextStale) {
    form(firstStale_);
    runs_[firstStale_].isStale = false;
  }
  for (size_t i = 0; i < program_.events.size(); ++i) {
    const Ref<const Work>& work = tasks_[schedule_.events[i].vertex].work;
    if (program_.events[i].work != work) program_.events[i].work = work;
  }
  for (; unflushedDevices_ != 0; unflushedDevices_ &= unflushedDevices_ - 1) {
    device::at(std::countr_zero(unflushedDevices_)).flushGraphKernargs();
  }
}

void Plan::form(uint32_t run) {
  aql::Batch& batch = writableBatch(run);
  BatchWriter writer(batch);
  const Vertex first = schedule_.runs[run].first;
  if (batch.pause != aql::Batch::kNone) {
    for (const uint32_t signal : schedule_.waitsOf(schedule_.steps[first]))
      batch.addHostWait(signal);
    Ref<const Work>& work = program_.hostSteps[batch.pause];
    if (work && stream::copiesPageable(work->operation())) --program_.pageableCopies;
    work = tasks_[first].enabled ? tasks_[first].work : nullptr;
    if (work && stream::copiesPageable(work->operation())) ++program_.pageableCopies;
    return;
  }

  for (Vertex vertex = first; vertex != Step::kNone; vertex = schedule_.steps[vertex].nextInRun) {
    const Step& step = schedule_.steps[vertex];
    writer.waitFor(schedule_.waitsOf(step));
    if (step.acquiresSystem) writer.acquireSystem();
    if (const Task& task = tasks_[vertex]; step.dispatches() && task.enabled) {
      if (task.route().followsRelease) writer.releaseSystem();
      const Lowering lowering(task.work->operation());
      writer.dispatch(lowering.packet(task.arguments.address),
                      lowering.needsQueue() ? lowering.blockBytes() : 0);
    }
    if (step.signal != Step::kNone) {
      writer.complete(step.signal, step.releasesSystem ? aql::Scope::System : aql::Scope::None);
    }
    if (step.wakesHost) writer.complete(stream::Program::kWakeSignal, aql::Scope::None);
  }
  writer.finish();
}

}  // namespace hipshot::graph
