// What graph-measure's rows share, and the function behind each. They return microseconds.
//
// A sample is a short burst of calls on an idle stream. The wait for the stream, and whatever else
// a row does not name, falls between samples.

#pragma once

#include <unistd.h>

#include "reading.hpp"
#include "rows.hpp"
#include "this_process.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace hipshot::perf {

struct Bench {
  Bench(const Shape& shape, Microseconds budget)
      : workload(shape), nodes(shape.nodes.size()), budget(budget) {}

  Stream stream = makeStream();
  Workload workload;
  size_t nodes;
  Microseconds budget;  // of sampling, for one row
};

// Microseconds for each `step`, which submits about that many packets.
double bursts(const Bench& bench, size_t packets, const Stream& stream, const auto& step) {
  const size_t length = burstLength(packets);
  const double time = medianWithin(bench.budget, [&] {
    const double burst = timeOf([&] {
      for (size_t count = 0; count < length; ++count) step();
      if (packets > kPacketsThatFit) finish(stream);
    });
    finish(stream);
    return burst;
  });
  finishAll();
  return time / static_cast<double>(length);
}

inline size_t firstOf(const Bench& bench, Node::Kind kind, size_t from = 0) {
  size_t node = from;
  while (bench.workload.shape().nodes.at(node).kind != kind) ++node;
  return node;
}

// measure_launches.cpp
Reading measureLaunch(Bench& bench, Row row);

// measure_lifetimes.cpp
Graph checkedCapture(Bench& bench);
std::vector<Exec> launchedExecs(Bench& bench, const Graph& graph, size_t count);
double stageOfExecLife(Bench& bench, Row stage);
double buildGraphs(Bench& bench);
double captureGraphs(Bench& bench);
double bytesPerNode(Bench& bench);

// measure_edits.cpp
double updateAll(Bench& bench);
double recapture(Bench& bench);
double editAll(Bench& bench);
double editOne(Bench& bench);
double toggleOne(Bench& bench);
double editAlone(Bench& bench);

// measure_streams.cpp
enum class Crowd { None, Present, Gone };  // of kManyStreams other streams
double eager(Bench& bench, Node::Kind kind);
double recordAndWait(Bench& bench);
double handOverRounds(Bench& bench, bool followsHostFunction);
double hostNodes(Bench& bench, bool haveOwnStream);
double lifeOfManyStreams(Bench& bench);
double nullStreamKernel(Bench& bench, Crowd crowd);
double deviceSync(Bench& bench, Crowd crowd);

// measure_tracing.cpp
double tracedWork(Bench& bench, const RowInfo& row);

// measure_running_ahead.cpp
double launchFarAhead(Bench& bench);
double kernelsFarAhead(Bench& bench);

}  // namespace hipshot::perf
