// Fences between a GPU and the host. Only strict mode can tell that one is missing: it makes a
// finding, which fails the run.

#include <dlfcn.h>

#include <catch2/generators/catch_generators.hpp>
#include <thread>

#include "chain.hpp"
#include "emulator/findings.h"

using namespace test;

namespace {

// Host memory that a GPU may keep in its cache.
class CachedWords {
 public:
  static constexpr unsigned kCount = 3;

  CachedWords() {
    REQUIRE_OK(hipHostMalloc(memory_.out(), kCount * sizeof(unsigned), hipHostMallocNonCoherent));
    std::fill_n(data(), kCount, 0);
  }

  unsigned* data() const { return static_cast<unsigned*>(memory_.get()); }

  // As a host function: the host reads them all, and appends a digit to each.
  static void visit(void* words) {
    static const auto tellEmulator = reinterpret_cast<decltype(&hipshotEmulatorHostReads)>(
        dlsym(RTLD_DEFAULT, "hipshotEmulatorHostReads"));
    if (tellEmulator != nullptr) tellEmulator(words, kCount * sizeof(unsigned));
    for (unsigned index = 0; index < kCount; ++index) {
      unsigned& word = static_cast<unsigned*>(words)[index];
      word = withDigit(word, 9);
    }
  }

  // After that many rounds of a GPU appending 1, and a visit.
  void check(unsigned rounds) const {
    unsigned expected = 0;
    for (unsigned round = 0; round < rounds; ++round)
      expected = withDigit(withDigit(expected, 1), 9);
    CHECK(std::vector(data(), data() + kCount) == std::vector(kCount, expected));
  }

 private:
  Owned<void*, hipHostFree> memory_;
};

constexpr unsigned kRounds = 3;
constexpr const char* kKeepsCache = "does not always acquire what the host has written";

// Side by side, or one after another. Returns the leaves.
std::vector<hipGraphNode_t> addKernels(hipGraph_t graph, const CachedWords& words, bool branches,
                                       const std::vector<hipGraphNode_t>& after = {}) {
  std::vector<hipGraphNode_t> leaves;
  for (unsigned index = 0; index < CachedWords::kCount; ++index) {
    const bool isFirst = branches || leaves.empty();
    hipGraphNode_t node =
        addKernel(graph, isFirst ? after : leaves, appendDigit, words.data() + index, 1);
    if (!branches) leaves.clear();
    leaves.push_back(node);
  }
  return leaves;
}

template <class Query>
void poll(Query query) {
  while (query() == hipErrorNotReady) std::this_thread::yield();
}

}  // namespace

TEST_CASE("every way of waiting lets the host and a GPU see each other's writes") {
  skipOnStock(kKeepsCache);
  enum class Work { Eager, Chain, Branches };
  enum class Wait { Stream, StreamQuery, Event, EventQuery, Device, OtherStream, HostFunction };
  const Work work = GENERATE(Work::Eager, Work::Chain, Work::Branches);
  const Wait wait = GENERATE(Wait::Stream, Wait::StreamQuery, Wait::Event, Wait::EventQuery,
                             Wait::Device, Wait::OtherStream, Wait::HostFunction);
  CAPTURE(work, wait);
  const CachedWords words;
  const Stream stream = makeStream();
  const Stream other = makeStream();
  const Event event = makeEvent();
  const Graph graph = makeGraph();
  addKernels(graph, words, work == Work::Branches);
  const Exec exec = instantiate(graph);

  for (unsigned round = 0; round < kRounds; ++round) {
    if (work != Work::Eager) REQUIRE_OK(hipGraphLaunch(exec, stream));
    for (unsigned index = 0; work == Work::Eager && index < CachedWords::kCount; ++index) {
      appendDigit<<<1, 1, 0, stream>>>(words.data() + index, 1);
    }
    if (wait == Wait::Event || wait == Wait::EventQuery || wait == Wait::OtherStream) {
      REQUIRE_OK(hipEventRecord(event, stream));
    }
    switch (wait) {
      case Wait::Stream: REQUIRE_OK(hipStreamSynchronize(stream)); break;
      case Wait::StreamQuery: poll([&] { return hipStreamQuery(stream); }); break;
      case Wait::Event: REQUIRE_OK(hipEventSynchronize(event)); break;
      case Wait::EventQuery: poll([&] { return hipEventQuery(event); }); break;
      case Wait::Device: REQUIRE_OK(hipDeviceSynchronize()); break;
      case Wait::OtherStream:
        REQUIRE_OK(hipStreamWaitEvent(other, event, 0));
        REQUIRE_OK(hipStreamSynchronize(other));
        break;
      case Wait::HostFunction:
        REQUIRE_OK(hipLaunchHostFunc(stream, CachedWords::visit, words.data()));
        continue;
    }
    CachedWords::visit(words.data());
  }
  REQUIRE_OK(hipStreamSynchronize(stream));
  words.check(kRounds);
}

TEST_CASE("a host node and the kernels around it see each other's writes") {
  skipOnStock(kKeepsCache);
  const bool branches = GENERATE(false, true);
  const CachedWords words;
  const Graph graph = makeGraph();
  const hipHostNodeParams visit = {CachedWords::visit, words.data()};
  std::vector<hipGraphNode_t> after;
  for (unsigned round = 0; round < kRounds; ++round) {
    const std::vector leaves = addKernels(graph, words, branches, after);
    after = {nullptr};
    REQUIRE_OK(hipGraphAddHostNode(after.data(), graph, leaves.data(), leaves.size(), &visit));
  }
  launchAndWait(instantiate(graph));
  words.check(kRounds);
}
