// Eager work, in one stream, in two and among thousands.

#include "bench.hpp"

namespace hipshot::perf {
namespace {

// Blocking streams, which the null stream has to follow. Each has run a kernel.
std::vector<Stream> manyStreams(Bench& bench) {
  const size_t kernel = firstOf(bench, Node::Kind::Kernel);
  std::vector<Stream> streams(kManyStreams);
  for (Stream& stream : streams) {
    stream = makeStream(hipStreamDefault);
    bench.workload.enqueue(stream, kernel);
  }
  finishAll();
  return streams;
}

// Returns the streams that are to stay.
std::vector<Stream> gather(Bench& bench, Crowd crowd) {
  std::vector<Stream> streams;
  if (crowd != Crowd::None) streams = manyStreams(bench);
  if (crowd == Crowd::Gone) streams.clear();
  return streams;
}

}  // namespace

double eager(Bench& bench, Node::Kind kind) {
  const size_t node = firstOf(bench, kind);
  return bursts(bench, 1, bench.stream, [&] { bench.workload.enqueue(bench.stream, node); });
}

// The kernel gives the event something new to mark, and is not timed.
double recordAndWait(Bench& bench) {
  const Stream waiter = makeStream();
  const Event event = makeEvent(hipEventDisableTiming);
  const size_t kernel = firstOf(bench, Node::Kind::Kernel);
  const size_t length = burstLength(1);
  return medianWithin(bench.budget, [&] {
    double time = 0;
    for (size_t count = 0; count < length; ++count) {
      bench.workload.enqueue(bench.stream, kernel);
      time += timeOf([&] { handOver(bench.stream, event, waiter); });
    }
    finishAll();
    return time / static_cast<double>(length);
  });
}

// A runtime may return at once and publish the rounds later, so they are timed to their end.
double handOverRounds(Bench& bench, bool followsHostFunction) {
  constexpr int kRounds = 200;
  const Stream other = makeStream();
  const Event event = makeEvent(hipEventDisableTiming);
  const size_t kernel = firstOf(bench, Node::Kind::Kernel);
  const auto rounds = [&] {
    if (followsHostFunction) HIP_CALL(hipLaunchHostFunc, bench.stream.get(), [](void*) {}, nullptr);
    for (int round = 0; round < kRounds; ++round) {
      bench.workload.enqueue(bench.stream, kernel);
      handOver(bench.stream, event, other);
      bench.workload.enqueue(other, kernel);
      handOver(other, event, bench.stream);
    }
    finishAll();
  };
  return medianWithin(bench.budget, [&] { return timeOf(rounds); }) / kRounds;
}

// Each kernel waits for its host node. The launch is timed to its end.
double hostNodes(Bench& bench, bool haveOwnStream) {
  constexpr int kPairs = 32;
  const Stream other = makeStream();
  const Event event = makeEvent(hipEventDisableTiming);
  const size_t kernel = firstOf(bench, Node::Kind::Kernel);
  const Stream& ofHost = haveOwnStream ? other : bench.stream;
  HIP_CALL(hipStreamBeginCapture, bench.stream.get(), hipStreamCaptureModeGlobal);
  if (haveOwnStream) handOver(bench.stream, event, other);
  for (int pair = 0; pair < kPairs; ++pair) {
    HIP_CALL(hipLaunchHostFunc, ofHost.get(), [](void*) {}, nullptr);
    if (haveOwnStream) handOver(other, event, bench.stream);
    bench.workload.enqueue(bench.stream, kernel);
  }
  const Exec exec = instantiate(endCapture(bench.stream));
  const auto launchAndWait = [&] {
    launch(exec, bench.stream);
    finish(bench.stream);
  };
  return medianWithin(bench.budget, [&] { return timeOf(launchAndWait); }) / kPairs;
}

double lifeOfManyStreams(Bench& bench) {
  return medianWithin(bench.budget, [&] { return timeOf([&] { manyStreams(bench); }); }) /
         kManyStreams;
}

double nullStreamKernel(Bench& bench, Crowd crowd) {
  const std::vector<Stream> others = gather(bench, crowd);
  const Stream null;
  const size_t kernel = firstOf(bench, Node::Kind::Kernel);
  return bursts(bench, 1, null, [&] { bench.workload.enqueue(null, kernel); });
}

double deviceSync(Bench& bench, Crowd crowd) {
  const std::vector<Stream> others = gather(bench, crowd);
  return bursts(bench, 1, bench.stream, finishAll);
}

}  // namespace hipshot::perf
