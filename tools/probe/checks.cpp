#include "checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "trial.hpp"

namespace hipshot::tools::probe {
namespace {

using Streams = std::array<hipStream_t, 3>;

// Enough for several batches.
constexpr size_t kMostSteps = 200;
constexpr int kLaunches = 4;

class RandomGraph {
 public:
  // With `loopRounds`, its steps are the body of a loop, and it can be launched once.
  explicit RandomGraph(Trial& trial, int loopRounds = 0)
      : trial_(trial),
        runsPerLaunch_(std::max(loopRounds, 1)),
        steps_(trial.makeSteps(1 + trial.below(kMostSteps))),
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

void launchBackToBack(Trial& trial, const Streams& streams) {
  RandomGraph graph(trial);
  for (int launch = 0; launch < kLaunches; ++launch) graph.launch(streams[0]);
  graph.finish(streams[0]);
  graph.destroy();
}

void repeatInLoop(Trial& trial, const Streams& streams) {
  RandomGraph graph(trial, 2 + static_cast<int>(trial.below(kLaunches)));
  graph.launch(streams[0]);
  graph.finish(streams[0]);
  graph.destroy();
}

// Each row is rewritten while the GPU may still have it in a cache.
void rewriteBetweenLaunches(Trial& trial, const Streams& streams) {
  RandomGraph graph(trial);
  for (int launch = 0; launch < kLaunches; ++launch) {
    graph.launch(streams[0]);
    graph.finish(streams[0]);
    trial.rewriteRows();
  }
  graph.destroy();
}

void editBetweenLaunches(Trial& trial, const Streams& streams) {
  RandomGraph graph(trial);
  for (int launch = 0; launch < kLaunches; ++launch) {
    graph.launch(streams[0]);
    for (size_t edits = 1 + trial.below(graph.size()); edits > 0; --edits) {
      graph.edit(trial.below(graph.size()));
    }
  }
  graph.finish(streams[0]);
  graph.destroy();
}

void spreadOverStreams(Trial& trial, const Streams& streams) {
  const std::vector<Step> steps = trial.makeSteps(1 + trial.below(kMostSteps));
  std::vector<hipEvent_t> events;
  for (const Step& step : steps) {
    hipStream_t stream = streams[trial.below(streams.size())];
    for (const size_t earlier : step.after)
      HIP_CALL(hipStreamWaitEvent, stream, events[earlier], 0);
    trial.enqueue(step, stream);
    HIP_CALL(hipEventCreateWithFlags, &events.emplace_back(), hipEventDisableTiming);
    HIP_CALL(hipEventRecord, events.back(), stream);
  }
  for (const Step& step : steps) trial.expect(step);
  for (hipStream_t stream : streams) HIP_CALL(hipStreamSynchronize, stream);
  trial.verify();
  for (hipEvent_t event : events) HIP_CALL(hipEventDestroy, event);
}

struct Check {
  std::string_view name;
  void (*round)(Trial&, const Streams&);
  unsigned rows;
  unsigned hostRows;
};

constexpr Check kChecks[] = {
    {"chain", launchBackToBack, 2, 0},     {"branches", launchBackToBack, 32, 0},
    {"streams", spreadOverStreams, 16, 0}, {"visibility", rewriteBetweenLaunches, 16, 8},
    {"edits", editBetweenLaunches, 16, 0}, {"loops", repeatInLoop, 16, 0},
};

}  // namespace

std::string repeatCheck(std::string_view name, Seconds duration) {
  const auto* check = std::ranges::find(kChecks, name, &Check::name);
  if (check == std::end(kChecks))
    throw std::invalid_argument(fmt::format("no check is '{}'", name));
  Trial trial(check->rows, check->hostRows);
  Streams streams{};
  for (hipStream_t& stream : streams) HIP_CALL(hipStreamCreate, &stream);

  const auto end = std::chrono::steady_clock::now() + duration;
  size_t rounds = 0;
  do {
    check->round(trial, streams);
    ++rounds;
  } while (std::chrono::steady_clock::now() < end);
  return fmt::format("{} steps in {} round{}", trial.stepsExpected(), rounds,
                     rounds == 1 ? "" : "s");
}

}  // namespace hipshot::tools::probe
