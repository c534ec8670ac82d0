#include "checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sharing.hpp"
#include "trial.hpp"

namespace hipshot::tools::probe {
namespace {

constexpr int kLaunches = 4;

// Small graphs are left to the host, so a check of another way starts with one that is not.
size_t sizeOfNextGraph(Trial& trial) {
  return trial.stepsExpected() == 0 ? Trial::kMostSteps : 1 + trial.below(Trial::kMostSteps);
}

class RandomGraph {
 public:
  // With `loopRounds`, its steps are the body of a loop, and it can be launched once.
  explicit RandomGraph(Trial& trial, int loopRounds = 0)
      : trial_(trial),
        runsPerLaunch_(std::max(loopRounds, 1)),
        steps_(trial.makeSteps(sizeOfNextGraph(trial))),
        enabled_(size(), true) {
    HIP_CALL(hipGraphCreate, &graph_, 0);
    hipGraph_t body = loopRounds != 0 ? trial.addLoop(graph_, loopRounds) : graph_;
    for (const Step& step : steps_) nodes_.push_back(trial.addNode(body, step, nodes_));
    HIP_CALL(hipGraphInstantiate, &exec_, graph_, nullptr, nullptr, 0);
  }

  size_t size() const { return steps_.size(); }

  void launch(hipStream_t stream) {
    HIP_CALL(hipGraphLaunch, exec_, stream);
    runsOwed_ += runsPerLaunch_;
  }

  // The host's share is put off, so that launches follow each other closely.
  void expectLaunches() {
    for (; runsOwed_ > 0; --runsOwed_) {
      for (size_t index = 0; index < size(); ++index) {
        if (enabled_[index]) trial_.expect(steps_[index]);
      }
    }
  }

  void edit(size_t index) {
    expectLaunches();
    if (trial_.below(4) == 0) {
      enabled_[index].flip();
      HIP_CALL(hipGraphNodeSetEnabled, exec_, nodes_[index], enabled_[index] ? 1 : 0);
    } else {
      steps_[index].salt += 1 + trial_.below(1000);
      trial_.setParams(exec_, nodes_[index], steps_[index]);
    }
  }

  void finish(hipStream_t stream) {
    expectLaunches();
    HIP_CALL(hipStreamSynchronize, stream);
    trial_.verify();
  }

  // Stock can corrupt its heap if only the launch's stream was waited for.
  void destroy() {
    checkHip(hipDeviceSynchronize(), "hipDeviceSynchronize");
    HIP_CALL(hipGraphExecDestroy, exec_);
    HIP_CALL(hipGraphDestroy, graph_);
  }

 private:
  Trial& trial_;
  int runsPerLaunch_;
  std::vector<Step> steps_;
  std::vector<bool> enabled_;
  std::vector<hipGraphNode_t> nodes_;
  hipGraph_t graph_ = nullptr;
  hipGraphExec_t exec_ = nullptr;
  int runsOwed_ = 0;
};

void launchBackToBack(Trial& trial) {
  RandomGraph graph(trial);
  for (int launch = 0; launch < kLaunches; ++launch) graph.launch(trial.stream(0));
  graph.finish(trial.stream(0));
  graph.destroy();
}

void repeatInLoop(Trial& trial) {
  RandomGraph graph(trial, 2 + static_cast<int>(trial.below(kLaunches)));
  graph.launch(trial.stream(0));
  graph.finish(trial.stream(0));
  graph.destroy();
}

// Each row is rewritten while the GPU may still have it in a cache.
void rewriteBetweenLaunches(Trial& trial) {
  RandomGraph graph(trial);
  for (int launch = 0; launch < kLaunches; ++launch) {
    graph.launch(trial.stream(0));
    graph.finish(trial.stream(0));
    trial.rewriteRows();
  }
  graph.destroy();
}

void editBetweenLaunches(Trial& trial) {
  RandomGraph graph(trial);
  for (int launch = 0; launch < kLaunches; ++launch) {
    graph.launch(trial.stream(0));
    for (size_t edits = 1 + trial.below(graph.size()); edits > 0; --edits) {
      graph.edit(trial.below(graph.size()));
    }
  }
  graph.finish(trial.stream(0));
  graph.destroy();
}

void spreadOverStreams(Trial& trial) {
  const std::vector<Step> steps = trial.makeSteps(1 + trial.below(Trial::kMostSteps));
  std::vector<hipEvent_t> events;
  for (const Step& step : steps) {
    const size_t index = trial.below(trial.streamCount());
    hipStream_t stream = trial.stream(index);
    for (const size_t earlier : step.after)
      HIP_CALL(hipStreamWaitEvent, stream, events[earlier], 0);
    trial.enqueue(step, index);
    HIP_CALL(hipEventCreateWithFlags, &events.emplace_back(), hipEventDisableTiming);
    HIP_CALL(hipEventRecord, events.back(), stream);
  }
  for (const Step& step : steps) trial.expect(step);
  for (size_t index = 0; index < trial.streamCount(); ++index) {
    HIP_CALL(hipStreamSynchronize, trial.stream(index));
  }
  trial.verify();
  for (hipEvent_t event : events) HIP_CALL(hipEventDestroy, event);
}

// Which GPUs join the current one.
enum class Company : uint8_t { None, All, Peers, PeersIfAny };

struct Check {
  std::string_view name;
  void (*round)(Trial&);
  Trial::Layout layout;
  Company company = Company::None;
};

constexpr Check kChecks[] = {
    {"chain", launchBackToBack, {2}},
    {"branches", launchBackToBack, {32}},
    {"streams", spreadOverStreams, {16}},
    {"visibility", rewriteBetweenLaunches, {16, 8}},
    {"edits", editBetweenLaunches, {16}},
    {"loops", repeatInLoop, {16}},
    {"gpus", spreadOverStreams, {16, 16}, Company::All},
    {"peers", spreadOverStreams, {.rows = 16, .spreadsRows = true}, Company::Peers},
    {"sharing", shareWithAnotherProcess, {4}, Company::PeersIfAny},
};

bool reaches(int gpu, int peer) {
  int canAccess = 0;
  HIP_CALL(hipDeviceCanAccessPeer, &canAccess, gpu, peer);
  return canAccess != 0;
}

// The current one comes first. Peers all reach each other.
std::vector<int> gpusFor(Company company) {
  int count = 0;
  std::vector<int> gpus(1);
  HIP_CALL(hipGetDevice, gpus.data());
  if (company != Company::None) HIP_CALL(hipGetDeviceCount, &count);
  for (int other = 0; other < count; ++other) {
    const auto isItsPeer = [other](int gpu) { return reaches(gpu, other) && reaches(other, gpu); };
    if (other != gpus.front() &&
        (company == Company::All || std::ranges::all_of(gpus, isItsPeer))) {
      gpus.push_back(other);
    }
  }
  return gpus;
}

}  // namespace

std::string repeatCheck(std::string_view name, Seconds duration) {
  const auto* check = std::ranges::find(kChecks, name, &Check::name);
  if (check == std::end(kChecks))
    throw std::invalid_argument(fmt::format("no check is '{}'", name));
  const std::vector<int> gpus = gpusFor(check->company);
  if (gpus.size() == 1 && check->company == Company::All) return "not tried: there is one GPU";
  if (gpus.size() == 1 && check->company == Company::Peers) return "not tried: it has no peer";
  Trial trial(check->layout, gpus);

  const auto end = std::chrono::steady_clock::now() + duration;
  size_t rounds = 0;
  do {
    check->round(trial);
    ++rounds;
  } while (std::chrono::steady_clock::now() < end);
  return fmt::format("ok, {} steps in {} round{}", trial.stepsExpected(), rounds,
                     rounds == 1 ? "" : "s");
}

}  // namespace hipshot::tools::probe
