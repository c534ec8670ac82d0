#include <catch2/generators/catch_generators_range.hpp>
#include <optional>

#include "random_graph.hpp"

using namespace test;
using enum RandomGraph::Kind;

namespace {

constexpr const char* kLosesEdges = "loses dependencies around child graphs and event records";
constexpr const char* kOverlapsLaunches = "lets launches of one exec on two streams overlap";

const std::vector kEveryKind = {Kernel, Kernel, Kernel, Kernel, Kernel, ScratchKernel, Copy,
                                Copy,   Fill,   Empty,  Host,   Record, Child};

// The publisher kernel takes graphs of these, on one GPU.
const std::vector kNestingKinds = {Kernel, Kernel, Kernel, Kernel, Kernel, Kernel, ScratchKernel,
                                   Copy,   Fill,   Empty,  Child,  If,     While,  Switch};

// From one node to several waves of batches.
size_t sizeFor(unsigned seed) { return seed % 8 == 7 ? 700 : 1 + seed * 7 % 60; }

void launchThrice(unsigned seed, const RandomGraph::Options& options) {
  CAPTURE(seed);
  RandomGraph graph(seed, options);
  const Exec exec = instantiate(graph.original());
  const Stream stream = makeStream();
  for (int launch = 0; launch < 3; ++launch) graph.launch(exec, stream);
  REQUIRE_OK(hipStreamSynchronize(stream));
  graph.requireModelsResult();
  REQUIRE_OK(hipDeviceSynchronize());  // Stock is not safe to destroy a branching graph before.
}

void editAtRandom(unsigned seed, const RandomGraph::Options& options) {
  CAPTURE(seed);
  RandomGraph graph(seed, options);
  const Exec exec = instantiate(graph.original());
  std::vector<Stream> streams;
  for (int i = 0; i < 6; ++i) {
    REQUIRE_OK(hipSetDevice(i % options.gpus));
    streams.push_back(makeStream());
  }
  REQUIRE_OK(hipSetDevice(0));

  std::mt19937 random(seed);
  for (int round = 0; round < 3; ++round) {
    // Behind a gate, every launch is still in flight at every later edit. One with a pageable copy
    // would wait for the gate.
    hipStream_t stream = streams[random() % streams.size()];
    std::optional<Gate> gate;
    if (round == 1 && !options.pageableCopies) gate.emplace(stream);
    graph.launch(exec, stream);
    for (int action = 0; action < 30; ++action) {
      const unsigned choice = random() % 16;
      if (choice < 5) graph.editRandomNode(exec);
      if (choice >= 5 && choice < 10) graph.toggleRandomNode(exec);
      if (choice == 10) graph.updateRandomNodes(exec);
      if (choice > 13) stream = streams[random() % streams.size()];
      if (choice > 10) graph.launch(exec, stream);
    }
    graph.launch(exec, stream);
    if (gate) gate->open();
    REQUIRE_OK(hipStreamSynchronize(stream));
    graph.requireModelsResult();
  }
}

}  // namespace

TEST_CASE("random graphs of kernels, copies and fills run in dependency order") {
  const unsigned seed = GENERATE(range(0U, 32U));
  launchThrice(seed, {sizeFor(seed), {Kernel, Kernel, Kernel, ScratchKernel, Copy, Fill, Empty}});
}

TEST_CASE("random graphs with host nodes and pageable copies run in dependency order") {
  const unsigned seed = GENERATE(range(50U, 57U));
  launchThrice(seed, {sizeFor(seed), {Kernel, Kernel, Copy, Host}, 1, true});
}

TEST_CASE("random graphs of every kind of node run in dependency order") {
  skipOnStock(kLosesEdges);
  const unsigned seed = GENERATE(range(100U, 124U));
  launchThrice(seed, {sizeFor(seed), kEveryKind, 1, true});
}

TEST_CASE("random graphs run in dependency order across two GPUs") {
  skipOnStock(kLosesEdges);
  requireGpus(2);
  const unsigned seed = GENERATE(range(200U, 216U));
  launchThrice(seed, {sizeFor(seed), kEveryKind, 2, true});
}

TEST_CASE("random edits, toggles, updates and launches match a sequential model") {
  skipOnStock(kOverlapsLaunches);
  const unsigned seed = GENERATE(range(300U, 332U));
  const bool onlyDispatches = seed % 3 == 0;
  editAtRandom(seed, onlyDispatches
                         ? RandomGraph::Options{sizeFor(seed), {Kernel, ScratchKernel, Copy, Fill}}
                         : RandomGraph::Options{sizeFor(seed), kEveryKind, 1, seed % 3 == 1});
}

TEST_CASE("random edits and launches match the model across two GPUs") {
  skipOnStock(kOverlapsLaunches);
  requireGpus(2);
  const unsigned seed = GENERATE(range(400U, 412U));
  editAtRandom(seed, {sizeFor(seed), kEveryKind, 2, seed % 2 == 0});
}

TEST_CASE("random graphs with nested conditional nodes match a sequential model", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const unsigned seed = GENERATE(range(500U, 540U));
  launchThrice(seed, {1 + seed % 20, kNestingKinds});
}

TEST_CASE("random edits of nested conditional nodes match the model", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const unsigned seed = GENERATE(range(600U, 612U));
  editAtRandom(seed, {1 + seed % 12, kNestingKinds});
}

TEST_CASE("random edits of large graphs of dispatches match the model", "[publishing]") {
  skipOnStock(kOverlapsLaunches);
  const unsigned seed = GENERATE(range(650U, 654U));
  editAtRandom(seed, {55 + seed % 4 * 60, {Kernel, ScratchKernel, Copy, Fill}});
}

TEST_CASE("conditional nodes match the model beside host nodes and on two GPUs", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  requireGpus(2);
  const unsigned seed = GENERATE(range(700U, 710U));
  std::vector kinds = kNestingKinds;
  kinds.insert(kinds.end(), {Host, Record});
  editAtRandom(seed, {4 + seed % 12, kinds, 1 + static_cast<int>(seed % 2), seed % 3 == 0});
}
