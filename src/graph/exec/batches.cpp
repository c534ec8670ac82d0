// Forming a compiled graph's packets from its schedule and its tasks.

#include <algorithm>

#include "graph/exec/batch_writer.hpp"
#include "graph/exec/branches.hpp"
#include "graph/exec/compiled_graph.hpp"
#include "graph/exec/stretches.hpp"
#include "host/steps.hpp"

namespace hipshot::graph {

using channel::Commands;
using work::Lowering;
using work::Work;
using Role = aql::Batch::Role;

constexpr uint32_t kNone = Placement::kNone;

// The batches are left empty and stale. A launch in a backlog keeps the old ones.
void CompiledGraph::createBatches() {
  for (const aql::Batch* old = commands_.batches.first(); old != nullptr; old = old->next()) {
    nextLaunch_.replacedBytes += old->isShared() ? old->bytes() : 0;
  }
  commands_ = {.home = commands_.home,
               .signalCount = schedule_.signalCount,
               .namesQueues = commands_.namesQueues};
  for (const auto& [number, vertex] : schedule_.events) {
    commands_.events.push_back(
        {number, schedule_.placements[vertex].batch, Ref(tasks_[vertex].work())});
  }
  firstStale_ = kNone;
  editedCount_ = 0;
  batches_.clear();
  batches_.reserve(schedule_.batches.size());
  for (const BatchLayout& layout : schedule_.batches) {
    aql::Batch& batch =
        commands_.batches.append(aql::Batch::create(layout.mostPackets, layout.mostPatches));
    batch.lane = schedule_.placements[layout.first].lane;
    batch.endsStage = layout.endsStage;
    batch.role = layout.role;
    if (layout.role != Role::Packets) noteSubject(layout, batch);
    if (layout.role != Role::HostStep) noteLane(batch.lane);
    batches_.push_back({&batch});
    markStale(batches_.size() - 1);
  }
  if (commands_.hasBranches()) {
    commands_.subjects->branches = linkBranches(schedule_, tasks_);
  } else if (commands_.hasHostSteps()) {
    commands_.subjects->stretches =
        std::make_shared<const std::vector<channel::Stretch>>(linkStretches(schedule_));
  }
  publication_->outdateAll();
  needsNewSchedule_ = false;
}

void CompiledGraph::noteSubject(const BatchLayout& layout, aql::Batch& batch) {
  const auto addTo = [&batch](auto& subjects) {
    batch.subject = subjects.size();
    subjects.emplace_back();
  };
  switch (layout.role) {
    case Role::Packets: break;
    case Role::AwaitsEvent:
      batch.subject =
          std::ranges::lower_bound(schedule_.events,
                                   schedule_.waitsOf(schedule_.placements[layout.first]).back(), {},
                                   &Schedule::EventSignal::number) -
          schedule_.events.begin();
      break;
    case Role::HostStep:
      addTo(writableSubjects().hostSteps);
      // The host starts a kernel that prints, but whoever waits for its GPU must wait for the
      // graph.
      if (const code::Kernel* kernel = tasks_[layout.first].kernel();
          kernel && kernel->device != &home()) {
        commands_.otherDevices |= device::DeviceSet::of(*kernel->device);
      }
      break;
    case Role::Branch: addTo(writableSubjects().branches); break;
    case Role::EngineCopy: addTo(writableSubjects().engineCopies); break;
  }
}

void CompiledGraph::noteLane(aql::Lane lane) {
  const bool isAtHome = lane.device == home().ordinal;
  if ((isAtHome && lane.index == 0) || std::ranges::count(commands_.sideLanes, lane) != 0) return;
  commands_.sideLanes.push_back(lane);
  if (!isAtHome) commands_.otherDevices |= device::DeviceSet::of(lane.device);
  // The queues are made now, so that the first launch seldom has to.
  device::Device& device = device::at(lane.device);
  if (lane.index == aql::Lane::kCooperative) {
    device::QueuePool::cooperativeQueueOf(device);
  } else {
    device::QueuePool::of(device).at(lane.index);
  }
}

// The batch is formed again before the next launch.
void CompiledGraph::markStale(uint32_t position) noexcept {
  if (std::exchange(batches_[position].isStale, true)) return;
  batches_[position].nextStale = std::exchange(firstStale_, position);
}

void CompiledGraph::formStaleBatches() {
  toggledCount_ = 0;
  for (; editedCount_ != 0; --editedCount_) replaceDispatch(edited_[editedCount_ - 1]);
  for (; firstStale_ != kNone; firstStale_ = batches_[firstStale_].nextStale) {
    form(firstStale_);
    batches_[firstStale_].isStale = false;
  }
  for (size_t i = 0; i < commands_.events.size(); ++i) {
    const Work* work = tasks_[schedule_.events[i].vertex].work();
    if (commands_.events[i].work.get() != work) commands_.events[i].work = Ref(work);
  }
}

// A launch in a backlog keeps the old batch.
aql::Batch& CompiledGraph::writableBatch(uint32_t position) {
  aql::Batch*& batch = batches_[position].batch;
  if (batch->isShared()) {
    batch = &commands_.batches.replace(*batch, batch->clone());
    nextLaunch_.replacedBytes += batch->bytes();
  }
  publication_->outdate(position);
  return *batch;
}

channel::Subjects& CompiledGraph::writableSubjects() {
  Ref<channel::Subjects>& subjects = commands_.subjects;
  if (!subjects) subjects = makeRef<channel::Subjects>();
  if (subjects->isShared()) {
    subjects = makeRef<channel::Subjects>(*subjects);
    nextLaunch_.replacedBytes += subjects->bytes();
  }
  return *subjects;
}

void CompiledGraph::form(uint32_t position) {
  const BatchLayout& layout = schedule_.batches[position];
  const Placement& first = schedule_.placements[layout.first];
  aql::Batch& batch = writableBatch(position);
  batch.clear();
  if (layout.role == Role::HostStep) {
    formHostStep(layout.first, batch);
  } else if (layout.role == Role::Branch) {
    if (first.wakesHost) batch.addHostWait(first.signal);
  } else if (layout.isWakeUp) {
    BatchWriter writer(batch);
    writer.waitFor({&first.signal, 1});
    writer.complete(Commands::kWakeSignal, aql::Scope::None);
  } else {
    formPackets(layout, batch);
  }
  if (layout.role == Role::EngineCopy) {
    const Task& task = tasks_[layout.first];
    writableSubjects().engineCopies[batch.subject] = Ref(task.isEnabled() ? task.work() : nullptr);
  }
}

void CompiledGraph::formPackets(const BatchLayout& layout, aql::Batch& batch) {
  BatchWriter writer(batch);
  for (Vertex vertex = layout.first; vertex != kNone;) {
    Placement& placed = schedule_.placements[vertex];
    writer.waitFor(schedule_.waitsOf(placed));
    writer.acquire(placed.acquire);
    if (!placed.mayOverlap) writer.endOverlap();
    if (Task& task = tasks_[vertex]; placed.dispatches() && task.isEnabled()) {
      if (task.route().followsRelease) writer.releaseSystem();
      task.markFormed();
      task.lower([&](const Lowering& lowering) __attribute__((always_inline)) {
        if (placed.kind == work::Route::Kind::CooperativeDispatch && lowering.armsGridBarrier()) {
          writer.dispatch(lowering.armingPacket(task.arguments()));
          writer.endOverlap();
        }
        if (lowering.crossesLink()) writer.endOverlap();  // It needs its own fences.
        placed.packet = writer.dispatch(lowering.packet(task.arguments()));
      });
    }
    if (placed.signal != kNone) {
      writer.complete(placed.signal, placed.releasesSystem ? aql::Scope::System : aql::Scope::None);
    }
    if (placed.wakesHost && layout.role != Role::EngineCopy) {
      writer.complete(Commands::kWakeSignal, aql::Scope::None);
    }
    vertex = placed.nextInBatch;
  }
  writer.finish();
}

void CompiledGraph::formHostStep(Vertex vertex, aql::Batch& batch) {
  for (const uint32_t signal : schedule_.waitsOf(schedule_.placements[vertex])) {
    batch.addHostWait(signal);
  }
  const auto copiesPageable = [](const channel::HostStep& step) {
    return step.work && work::copiesPageable(step.work->operation());
  };
  channel::HostStep& step = writableSubjects().hostSteps[batch.subject];
  commands_.pageableCopies -= copiesPageable(step);
  step = host::stepFor(Ref(tasks_[vertex].isEnabled() ? tasks_[vertex].work() : nullptr));
  commands_.pageableCopies += copiesPageable(step);
}

// One kernel takes the place of another. The ordering, the fences and the patches stay as they are.
void CompiledGraph::replaceDispatch(Vertex vertex) {
  const Placement& placed = schedule_.placements[vertex];
  Task& task = tasks_[vertex];
  if (batches_[placed.batch].isStale || !task.isEnabled()) return;
  aql::Packet& packet = writableBatch(placed.batch).packets()[placed.packet];
  task.lower([&](const Lowering& lowering) {
    aql::Packet successor = lowering.packet(task.arguments());
    successor.setBarrierBit(packet.hasBarrierBit());
    successor.setFences(packet.fences());
    packet = successor;
  });
  task.markFormed();
}

// Adds or removes the vertex's packet, if it lies between two dispatches and nothing rides on it.
bool CompiledGraph::tryToggleInPlace(Vertex vertex, bool enabled) {
  const auto isPlainDispatch = [this](Vertex one) {
    const Placement& placed = schedule_.placements[one];
    return placed.kind == work::Route::Kind::Dispatch && placed.waitCount == 0 &&
           placed.signal == kNone && placed.acquire == SystemAcquire::Never && !placed.mayOverlap &&
           !tasks_[one].route().followsRelease;
  };
  Placement& placed = schedule_.placements[vertex];
  const Vertex next = placed.nextInBatch;
  if (toggledCount_ == kMostToggledInPlace || !isPlainDispatch(vertex) || next == kNone ||
      !isPlainDispatch(next) || !tasks_[next].isEnabled() || batches_[placed.batch].isStale) {
    return false;
  }
  Vertex previous = schedule_.batches[placed.batch].first;
  if (previous == vertex) return false;
  while (schedule_.placements[previous].nextInBatch != vertex) {
    previous = schedule_.placements[previous].nextInBatch;
  }
  if (!schedule_.placements[previous].dispatches() || !tasks_[previous].isEnabled()) return false;

  aql::Batch& batch = writableBatch(placed.batch);
  if (Task& task = tasks_[vertex]; enabled) {
    placed.packet = schedule_.placements[next].packet;
    task.lower([&](const Lowering& lowering) {
      batch.insert(placed.packet, lowering.packet(task.arguments()));
    });
    task.markFormed();
  } else {
    batch.erase(placed.packet);
  }
  for (Vertex later = next; later != kNone; later = schedule_.placements[later].nextInBatch) {
    schedule_.placements[later].packet += enabled ? 1 : -1;
  }
  ++toggledCount_;
  return true;
}

}  // namespace hipshot::graph
