// Many more streams than hardware queues, which wait for each other from many threads.

#include <fmt/format.h>

#include <deque>
#include <future>
#include <random>

#include "loads.hpp"
#include "words.hpp"

namespace hipshot::load {
namespace {

constexpr size_t kThreads = 16;
constexpr size_t kStreams = 64;

struct Lane {
  Lane(Words& words, size_t index) : diamond(words, index * Diamond::kWords, index) {}

  Diamond diamond;
  perf::Exec exec = perf::instantiate(diamond.graph);
  perf::Stream stream = perf::makeStream();
  perf::Event event = perf::makeEvent(hipEventDisableTiming);
};

}  // namespace

void crowdTheQueues(size_t shrink) {
  const size_t rounds = 2'000 / std::min<size_t>(shrink, 40);
  Words words((kStreams + 1) * Diamond::kWords);
  std::deque<Lane> lanes;
  for (size_t index = 0; index <= kStreams; ++index) lanes.emplace_back(words, index);
  const Lane& shared = lanes.back();  // All streams launch its exec, one after another.
  std::atomic<size_t> sharedLaunches = 0;

  const auto drive = [&](size_t thread) {
    std::minstd_rand random(thread + 1);
    for (size_t turn = thread; turn < rounds * kStreams; turn += kThreads) {
      const Lane& lane = lanes[turn % kStreams];
      hipStream_t stream = lane.stream.get();
      HIP_CALL(hipStreamWaitEvent, stream, lanes[random() % kStreams].event.get(), 0);
      perf::launch(lane.exec, lane.stream);
      lane.diamond.expect();
      HIP_CALL(hipEventRecord, lane.event.get(), stream);
      const size_t extra = random() % 64;
      if (extra == 0) HIP_CALL(hipLaunchHostFunc, stream, [](void*) {}, nullptr);
      if (extra == 1) perf::finish(lane.stream);
      if (extra < 60) continue;
      perf::launch(shared.exec, lane.stream);
      ++sharedLaunches;
    }
  };
  std::array<std::future<void>, kThreads> threads;
  for (size_t i = 0; i < kThreads; ++i) threads[i] = std::async(std::launch::async, drive, i);
  for (std::future<void>& thread : threads) thread.get();

  for (size_t launch = 0; launch < sharedLaunches; ++launch) shared.diamond.expect();
  words.check();
  fmt::print("{} launches in {} streams from {} threads have finished\n",
             rounds * kStreams + sharedLaunches, kStreams, kThreads);
}

}  // namespace hipshot::load
