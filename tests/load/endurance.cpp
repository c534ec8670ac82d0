// Loads that repeat one thing, and watch the memory.

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <fstream>

#include "loads.hpp"
#include "words.hpp"

namespace hipshot::load {
namespace {

struct Footprint {
  static Footprint now() {
    const struct mallinfo heap = mallinfo();
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    const auto counters = perf::emulatorCounters();
    return {int64_t{heap.uordblks} + heap.hblkhd, pages * getpagesize(),
            counters ? static_cast<int64_t>(counters->allocations) : 0};
  }

  Footprint operator-(const Footprint& earlier) const {
    return {heap - earlier.heap, resident - earlier.resident,
            driverAllocations - earlier.driverAllocations};
  }

  int64_t heap;
  int64_t resident;
  int64_t driverAllocations;
};

// What is in flight at once decides how large the library's pools become, so it is bounded.
void repeatInFlatMemory(const char* what, size_t count, const perf::Stream& stream,
                        const auto& once) {
  constexpr size_t kMostInFlight = 500;
  constexpr int64_t kSlackBytes = 256 << 10;
  constexpr int64_t kSlackAllocations = 4;
  Footprint warm{};
  for (size_t round = 0; round < count; ++round) {
    if (round % kMostInFlight == 0) perf::finish(stream);
    if (round == count / 10) warm = Footprint::now();
    once(static_cast<unsigned>(round));
  }
  perf::finish(stream);
  const Footprint growth = Footprint::now() - warm;
  fmt::print(
      "{} {}: after the first tenth, heap {:+} kB, resident {:+} kB, {} driver allocations\n",
      count, what, growth.heap / 1000, growth.resident / 1000, growth.driverAllocations);
  if (growth.heap > kSlackBytes || growth.driverAllocations > kSlackAllocations) {
    throw std::runtime_error("memory grows");
  }
}

}  // namespace

void launchOften(size_t shrink) {
  Words words(Diamond::kWords);
  const Diamond diamond(words, 0, 1);
  const Step step = {0, 1, 2};
  const perf::Graph single = makeGraph();
  words.add(single.get(), {}, step);
  const std::array execs = {perf::instantiate(single), perf::instantiate(diamond.graph)};
  const perf::Stream stream = perf::makeStream();
  repeatInFlatMemory("launches", 10'000'000 / shrink, stream, [&](unsigned round) {
    const bool branches = round % 16 == 0;
    perf::launch(execs[branches], stream);
    branches ? diamond.expect() : words.expect(step);
  });
  words.check();
}

// Half of them set a node, and half take a new graph.
void updateOften(size_t shrink) {
  Words words(2);
  const perf::Graph original = makeGraph();
  hipGraphNode_t node = words.add(original.get(), {}, {0, 1, 0});
  const perf::Exec exec = perf::instantiate(original);
  const perf::Stream stream = perf::makeStream();
  repeatInFlatMemory("updates", 1'000'000 / shrink, stream, [&](unsigned round) {
    const Step step = {0, 1, round};
    if (round % 2 == 0) {
      const differential::KernelCall call(words.mixOf(step));
      HIP_CALL(hipGraphExecKernelNodeSetParams, exec.get(), node, &call.params);
    } else {
      const perf::Graph newer = makeGraph();
      words.add(newer.get(), {}, step);
      update(exec, newer);
    }
    perf::launch(exec, stream);
    words.expect(step);
  });
  words.check();
}

void keepManyExecs(size_t shrink) {
  const size_t count = 10'000 / std::min<size_t>(shrink, 10);
  Words words(Diamond::kWords);
  const perf::Stream stream = perf::makeStream();
  const auto launchAnother = [&](unsigned salt) {
    const Diamond diamond(words, 0, salt);
    perf::Exec exec = perf::instantiate(diamond.graph);
    perf::launch(exec, stream);
    diamond.expect();
    return exec;
  };
  std::vector<perf::Exec> execs(count);
  execs[0] = launchAnother(0);
  words.check();

  const Footprint before = Footprint::now();
  for (unsigned salt = 0; salt < count; ++salt) execs[salt] = launchAnother(salt);
  words.check();
  const Footprint cost = Footprint::now() - before;
  fmt::print("{} live execs of four kernels: {} bytes resident each, {} driver allocations\n",
             count, cost.resident / static_cast<int64_t>(count), cost.driverAllocations);

  for (unsigned salt = 0; salt < count; ++salt) {
    perf::launch(execs[salt], stream);
    Diamond(words, 0, salt).expect();
  }
  repeatInFlatMemory("of them replaced", 10 * count, stream,
                     [&](unsigned round) { execs[round % count] = launchAnother(round); });
  words.check();
}

}  // namespace hipshot::load
