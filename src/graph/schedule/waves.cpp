#include "graph/schedule/waves.hpp"

#include <algorithm>
#include <optional>

#include "base/utility.hpp"
#include "channel/program.hpp"

namespace hipshot::graph {

using channel::Program;
using work::Route;
using Kind = Route::Kind;
using Bound = Topology::Bound;

void formRuns(const Topology& topology, std::span<const Route> routes,
              std::span<const Vertex> order, Schedule& schedule) {
  GraphVector<Run>& runs = schedule.runs;
  struct OpenRun {
    aql::Lane lane;
    uint32_t run;
    Vertex last;
  };
  std::array<OpenRun, Program::kMaxLanes> storage;
  std::span<OpenRun> wave(storage.data(), 0);
  const size_t runLimit = std::min<size_t>(
      std::clamp<size_t>(order.size() / 3, Schedule::kLeastRunPackets, Schedule::kMostRunPackets),
      device::QueuePool::ringPackets() / 4);
  std::optional<uint32_t> firstWavePackets = 0;  // until it ends
  const auto endWave = [&] {
    if (wave.empty()) return;
    runs.back().endsWave = true;
    wave = wave.first(0);
    firstWavePackets.reset();
  };

  const auto addToWave = [&](Vertex vertex, Step& step) {
    // The event's marker may not be published yet, and that must hold back no earlier step.
    if (step.kind == Kind::EventWait) endWave();
    const uint32_t packets = divideRoundingUp(step.waitCount, aql::Packet::kMaxDependencies) + 1 +
                             step.wakesHost + routes[vertex].followsRelease;
    auto open = std::ranges::find(wave, step.lane, &OpenRun::lane);
    const bool isFull = firstWavePackets
                            ? *firstWavePackets + packets > Schedule::kFirstWavePackets
                            : open != wave.end() && runs[open->run].maxPackets + packets > runLimit;
    // An exit that waits for nothing stays with the last dispatch, which then carries its signal.
    if (isFull && (vertex != topology.root().exit || step.waitCount != 0)) {
      endWave();
      open = wave.end();
    }
    if (open == wave.end()) {
      wave = {storage.data(), wave.size() + 1};
      open = wave.end() - 1;
      *open = {step.lane, static_cast<uint32_t>(runs.size()), vertex};
      runs.push_back({vertex, 0, 0, false});
    } else {
      schedule.steps[std::exchange(open->last, vertex)].nextInRun = vertex;
    }
    step.run = open->run;
    runs[step.run].maxPackets += packets;
    if (firstWavePackets) *firstWavePackets += packets;
    runs[step.run].signalPatches += step.waitCount + (step.signal != Step::kNone) + step.wakesHost;
  };

  for (const Vertex vertex : order) {
    Step& step = schedule.steps[vertex];
    if (step.kind == Kind::Host) {
      endWave();
      step.run = runs.size();
      runs.push_back({vertex, 0, step.waitCount, true});
    } else if (step.kind != Kind::Nothing || step.signal != Step::kNone || step.waitCount != 0) {
      addToWave(vertex, step);
    }
    const Bound bound = topology.boundOf(vertex);
    if (step.kind == Kind::Branch || bound == Bound::BodyExit || bound == Bound::LoopExit) {
      endWave();
      runs.push_back({vertex, 0, 1, true, true});
    }
  }
  endWave();
}

}  // namespace hipshot::graph
