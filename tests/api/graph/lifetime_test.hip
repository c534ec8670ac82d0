// What executable graphs hold, and when they let it go.

#include <atomic>
#include <chrono>
#include <thread>

#include "graphs.hpp"

using namespace test;
using namespace std::chrono_literals;

namespace {

// Watches a user object whose only reference it moves into a graph.
class Resource {
 public:
  explicit Resource(hipGraph_t graph) {
    REQUIRE_OK(hipUserObjectCreate(&object_, this, destroy, 1, hipUserObjectNoDestructorSync));
    REQUIRE_OK(hipGraphRetainUserObject(graph, object_, 1, hipGraphUserObjectMove));
  }

  hipUserObject_t object() const { return object_; }

  // Neither calls HIP, which might prompt the runtime.
  bool staysAlive() const {
    std::this_thread::sleep_for(20ms);
    return destructions_ == 0;
  }

  bool goesOnceOnAnotherThread() const {
    for (int tries = 0; tries < 10'000 && destructions_ == 0; ++tries) {
      std::this_thread::sleep_for(1ms);
    }
    return destructions_ == 1 && thread_ != std::this_thread::get_id();
  }

 private:
  static void destroy(void* self) {
    static_cast<Resource*>(self)->thread_ = std::this_thread::get_id();
    ++static_cast<Resource*>(self)->destructions_;
  }

  hipUserObject_t object_ = nullptr;
  std::thread::id thread_;
  std::atomic<int> destructions_ = 0;
};

template <class Owner>
void destroy(Owner& owner) {
  const Owner doomed = std::move(owner);
}

int64_t freeBytes() {
  size_t free = 0;
  size_t total = 0;
  REQUIRE_OK(hipMemGetInfo(&free, &total));
  return static_cast<int64_t>(free);
}

}  // namespace

TEST_CASE("clones, parents and execs each keep a user object") {
  skipOnStock("lets the program release what it has moved into a graph");
  Graph graph = makeGraph();
  const Resource resource(graph);
  Graph clone;
  REQUIRE_OK(hipGraphClone(clone.out(), graph));
  destroy(graph);
  CHECK(resource.staysAlive());
  Graph parent = makeGraph();
  addChild(parent, {}, clone);
  destroy(clone);
  CHECK(resource.staysAlive());
  Exec exec = instantiate(parent);
  destroy(parent);
  REQUIRE_OK(hipUserObjectRelease(resource.object()));  // The program has none to release.
  CHECK(resource.staysAlive());
  destroy(exec);
  CHECK(resource.goesOnceOnAnotherThread());
}

TEST_CASE("a launch keeps its user objects until it completes, and no longer") {
  skipOnStock("does not return from these calls while the gate is shut");
  const Digits digits;
  const Stream stream = makeStream();
  Graph graph = digitGraph(digits, 1);
  const Resource resource(graph);
  Exec exec = instantiate(graph);
  destroy(graph);
  Gate gate(stream);
  REQUIRE_OK(hipGraphLaunch(exec, stream));

  SECTION("when the exec is destroyed") { destroy(exec); }
  SECTION("when the exec is updated") {
    REQUIRE(update(exec, digitGraph(digits, 2)) == hipGraphExecUpdateSuccess);
  }

  CHECK(resource.staysAlive());
  gate.open();
  CHECK(resource.goesOnceOnAnotherThread());
  CHECK(digits.value() == 1);
}

TEST_CASE("an update takes the user objects of the graph or child that it is given") {
  skipOnStock("leaves them with the template");
  const Digits digits;
  const Graph parent = makeGraph();
  hipGraphNode_t node = addChild(parent, {}, digitGraph(digits, 1));
  const Exec exec = instantiate(parent);
  Graph child = digitGraph(digits, 2);
  const Resource resource(child);
  REQUIRE_OK(hipGraphExecChildGraphNodeSetParams(exec, node, child));
  destroy(child);
  CHECK(update(exec, makeGraph()) == hipGraphExecUpdateErrorTopologyChanged);
  CHECK(resource.staysAlive());
  CHECK(update(exec, parent) == hipGraphExecUpdateSuccess);
  CHECK(resource.goesOnceOnAnotherThread());
}

TEST_CASE("endless updates leave queued launches their arguments, and memory levels off") {
  skipOnStock("does not return from these calls while the gate is shut");
  const Digits digits;
  const Stream stream = makeStream();
  const Exec exec = instantiate(digitGraph(digits, 0));
  unsigned expected = 0;
  // The launches return while the gate is still shut.
  const auto queueUpdates = [&] {
    Gate gate(stream);
    for (unsigned digit = 1; digit <= 200; ++digit) {
      REQUIRE(update(exec, digitGraph(digits, digit)) == hipGraphExecUpdateSuccess);
      REQUIRE_OK(hipGraphLaunch(exec, stream));
      expected = withDigit(expected, digit);
    }
    gate.open();
    REQUIRE_OK(hipStreamSynchronize(stream));
  };
  queueUpdates();
  queueUpdates();
  const int64_t settled = freeBytes();
  for (int round = 0; round < 100; ++round) queueUpdates();
  CHECK(freeBytes() >= settled);
  CHECK(digits.value() == expected);
}

TEST_CASE("thousands of execs cost little more than their arguments") {
  skipOnStock("pins a pool for each");
  constexpr unsigned kExecs = 3000;
  const Digits digits;
  const Stream stream = makeStream();
  run(digitGraph(digits, 0));
  const int64_t before = freeBytes();
  std::vector<Exec> execs;
  unsigned expected = 0;
  for (unsigned digit = 0; digit < kExecs; ++digit) {
    execs.push_back(instantiate(digitGraph(digits, digit)));
    expected = withDigit(expected, digit);
  }
  for (const Exec& exec : execs) REQUIRE_OK(hipGraphLaunch(exec, stream));
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(before - freeBytes() <= int64_t{kExecs} * 2048);
  CHECK(digits.value() == expected);
}
