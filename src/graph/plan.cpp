#include "graph/plan.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "graph/batch_writer.hpp"
#include "stream/lowering.hpp"

namespace hipshot::graph {
namespace {

using stream::Lowering;
using stream::Route;
using stream::Work;

constexpr uint32_t kQueues = device::QueuePool::kQueues;

// Holds the argument slabs of one device at a time, so that a graph on one GPU locks once.
class Slabs {
 public:
  aql::KernargSlabs::Access& of(uint8_t device) {
    if (!access_ || device != device_) access_.emplace(device::at(device).graphKernargs);
    device_ = device;
    return *access_;
  }

 private:
  std::optional<aql::KernargSlabs::Access> access_;
  uint8_t device_ = 0;
};

template <class Arguments>
void freeBlocks(std::span<Arguments> all) {
  Slabs slabs;
  for (Arguments& arguments : all) {
    if (arguments.block.address == nullptr) continue;
    slabs.of(arguments.device).free(std::exchange(arguments.block, {}));
  }
}

template <class T>
void reserveMore(std::vector<T>& vector, size_t count) {
  if (vector.capacity() - vector.size() < count) vector.reserve(2 * vector.size() + count);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): the devices of its blocks exist.
Plan::OwnedArguments::~OwnedArguments() { freeBlocks<Arguments>(*this); }

Plan::Plan(const Topology& topology, std::vector<Task> tasks, device::Device& fallback)
    : tasks_(std::move(tasks)), arguments_(tasks_.size()) {
  std::vector<Route> routes(tasks_.size());
  for (Vertex vertex = 0; vertex < tasks_.size(); ++vertex) {
    if (!tasks_[vertex].work) continue;
    const Route route = routes[vertex] = tasks_[vertex].work->route();
    if (route.dispatches() && program_.home == nullptr) program_.home = &device::at(route.device);
    if (route.kind == Route::Kind::CooperativeDispatch) {
      cooperativeDevices_ |= uint64_t{1} << route.device;
    }
  }
  if (program_.home == nullptr) program_.home = &fallback;

  schedule_ = makeSchedule(topology, routes, home().ordinal);
  writeArguments(arguments_, [this](Vertex vertex) { return tasks_[vertex].work.get(); });
  createBatches();
  refresh();
}

// All blocks are taken before any is written: a lock between writes would wait for each to land.
template <class WorkOf>
void Plan::writeArguments(std::span<Arguments> all, WorkOf workOf) {
  {
    Slabs slabs;
    for (size_t i = 0; i < all.size(); ++i) {
      const Work* work = workOf(i);
      if (work == nullptr || !work->route().dispatches()) continue;
      const Lowering lowering(work->operation());
      const size_t bytes = lowering.blockBytes();
      Arguments& arguments = all[i];
      arguments.device = work->route().device;
      arguments.queueStride = lowering.needsQueue() ? bytes : 0;
      arguments.writtenAfter = launches_;
      arguments.block =
          slabs.of(arguments.device).allocate(lowering.needsQueue() ? bytes * kQueues : bytes);
    }
  }
  for (size_t i = 0; i < all.size(); ++i) {
    const Arguments& arguments = all[i];
    if (arguments.block.address == nullptr) continue;
    const Lowering lowering(workOf(i)->operation());
    unflushedDevices_ |= uint64_t{1} << arguments.device;
    if (arguments.queueStride == 0) {
      lowering.writeArguments(arguments.block.address, nullptr);
      continue;
    }
    device::QueuePool& queues = device::at(arguments.device).queues;
    queues.createAll();
    for (size_t queue = 0; queue < kQueues; ++queue) {
      lowering.writeArguments(arguments.block.address + queue * arguments.queueStride,
                              &queues[queue]);
    }
  }
  _mm_sfence();  // The thread that flushes them may be on another core.
}

void Plan::createBatches() {
  program_.signalCount = schedule_.signalCount;
  for (const auto& [number, vertex] : schedule_.events) {
    program_.events.push_back({number, tasks_[vertex].work});
  }
  runs_.reserve(schedule_.runs.size());
  for (const Run& run : schedule_.runs) {
    const Step& first = schedule_.steps[run.first];
    aql::Batch& batch = program_.batches.append(aql::Batch::create(run.maxPackets, run.maxPatches));
    batch.lane = first.lane;
    batch.endsWave = run.endsWave;
    runs_.push_back({&batch});
    if (first.kind == Route::Kind::Host) {
      batch.pause = program_.hostSteps.size();
      program_.hostSteps.emplace_back();
    } else if (first.lane != aql::Lane{static_cast<uint8_t>(home().ordinal), 0}) {
      device::at(first.lane.device).queues.createAll();  // so that no launch has to
    }
    markStale(run.first);
  }
}

// The batch is formed again before the next launch. A launch in a backlog keeps the old one.
void Plan::markStale(Vertex vertex) {
  const uint32_t index = schedule_.steps[vertex].run;
  if (index == Step::kNone || runs_[index].isStale) return;
  RunState& run = runs_[index];
  if (run.batch->isShared())
    run.batch = &program_.batches.replace(*run.batch, run.batch->emptyCopy());
  run.isStale = true;
  run.nextStale = std::exchange(firstStale_, index);
}

void Plan::apply(std::span<Change> changes) {
  reclaim();
  OwnedArguments written(changes.size());
  writeArguments(written, [&](size_t i) { return changes[i].work.get(); });
  for (const Change& change : changes) markStale(change.vertex);
  const bool isInFlight = !lastLaunch_.isReached();
  if (isInFlight) {
    reserveMore(retired_, changes.size());
    reserveMore(retiredArguments_, changes.size());
  }

  // Nothing fails from here on. What no launch can be using is freed with `written`.
  for (size_t i = 0; i < changes.size(); ++i) {
    const Vertex vertex = changes[i].vertex;
    std::swap(tasks_[vertex].work, changes[i].work);
    std::swap(arguments_[vertex], written[i]);
    if (isInFlight && written[i].block.address != nullptr && written[i].writtenAfter != launches_) {
      retired_.push_back({lastLaunch_, std::move(changes[i].work)});
      retiredArguments_.push_back(std::exchange(written[i], {}));
    }
  }
}

void Plan::setEnabled(Vertex vertex, bool enabled) {
  if (tasks_[vertex].enabled == enabled) return;
  markStale(vertex);
  tasks_[vertex].enabled = enabled;
}

// Launches finish in order, so what was retired first is free first.
void Plan::reclaim() {
  const size_t first = reclaimed_;
  while (reclaimed_ < retired_.size() && retired_[reclaimed_].lastUse.isReached()) {
    retired_[reclaimed_++].work = nullptr;
  }
  if (reclaimed_ == first) return;
  freeBlocks(std::span(retiredArguments_).subspan(first, reclaimed_ - first));
  if (2 * reclaimed_ < retired_.size()) return;
  const auto count = static_cast<ptrdiff_t>(std::exchange(reclaimed_, 0));
  retired_.erase(retired_.begin(), retired_.begin() + count);
  retiredArguments_.erase(retiredArguments_.begin(), retiredArguments_.begin() + count);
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
  aql::Batch& batch = *runs_[run].batch;
  BatchWriter writer(batch);
  const Vertex first = schedule_.runs[run].first;
  if (batch.pause != aql::Batch::kNoPause) {
    for (const uint32_t signal : schedule_.waitsOf(schedule_.steps[first]))
      batch.addHostWait(signal);
    program_.hostSteps[batch.pause] = tasks_[first].enabled ? tasks_[first].work : nullptr;
    return;
  }

  for (Vertex vertex = first; vertex != Step::kNone; vertex = schedule_.steps[vertex].nextInRun) {
    const Step& step = schedule_.steps[vertex];
    writer.waitFor(schedule_.waitsOf(step));
    if (step.acquiresSystem) writer.acquireSystem();
    if (step.dispatches() && tasks_[vertex].enabled) {
      const Arguments& arguments = arguments_[vertex];
      writer.dispatch(Lowering(tasks_[vertex].work->operation()).packet(arguments.block.address),
                      arguments.queueStride);
    }
    if (step.signal != Step::kNone) {
      writer.complete(step.signal, step.releasesSystem ? aql::Scope::System : aql::Scope::None);
    }
    if (step.wakesHost) writer.complete(stream::Program::kWakeSignal, aql::Scope::None);
  }
  writer.finish();
}

}  // namespace hipshot::graph
