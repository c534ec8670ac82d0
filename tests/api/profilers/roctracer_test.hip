// The callback that roctracer registers, served here by a tracer of the test's own.

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "../graph/graphs.hpp"
#include "../launch/conditionals.hpp"

// The header needs HIP's types to come first.
#include <hip/amd_detail/hip_prof_str.h>

extern "C" void hipRegisterTracerCallback(int (*callback)(uint32_t, uint32_t, void*));

extern "C" __global__ void tracedFirst(int* /*unused*/) {}
extern "C" __global__ void tracedSecond(int* /*unused*/) {}

namespace test {
namespace {

constexpr uint32_t kDispatch = 0;
constexpr uint32_t kCopy = 1;

struct Record {
  uint32_t domain;
  uint32_t command;
  uint32_t operation;
  uint64_t correlation;
  uint64_t begin;
  uint64_t end;
  int device;
  uint64_t queue;
  union {
    const char* kernel;
    size_t bytes;
  };
};

struct Work : Record {
  std::string name;
};

struct Call {
  hip_api_id_t number;
  hip_api_data_t data;
};

// It is registered for as long as it exists.
class Tracer {
 public:
  Tracer() {
    current = this;
    hipRegisterTracerCallback(offer);
  }
  Tracer(const Tracer&) = delete;
  ~Tracer() {
    hipRegisterTracerCallback(nullptr);
    const std::scoped_lock lock(mutex);
    current = nullptr;
  }

  // Those that have ended, in that order.
  std::vector<Call> calls() const {
    const std::scoped_lock lock(mutex);
    return calls_;
  }
  uint64_t lastCorrelation() const { return calls().back().data.correlation_id; }

  // The work of a call, by its beginnings, once there is that much. hipshot has delivered all that
  // has been waited for, unless it comes `unprompted`. Stock may do it a moment later.
  std::vector<Work> workOf(uint64_t correlation, size_t count, bool unprompted = false) const {
    std::vector<Work> found;
    std::unique_lock lock(mutex);
    hasWork.wait_for(lock, std::chrono::seconds(unprompted || runsOnStock() ? 60 : 0), [&] {
      found.clear();
      std::ranges::copy_if(work_, std::back_inserter(found),
                           [&](const Work& work) { return work.correlation == correlation; });
      return found.size() >= count;
    });
    REQUIRE(found.size() == count);
    std::ranges::sort(found, {}, &Work::begin);
    return found;
  }

 private:
  struct CallData {
    using Phase = void (*)(hip_api_id_t, CallData*);

    hip_api_data_t data;
    uint64_t unused[2];
    Phase enter;
    Phase exit;
  };

  static int offer(uint32_t domain, uint32_t operation, void* data) {
    static std::atomic<uint64_t> correlations = 0;
    if (domain == 3) {
      auto& call = *static_cast<CallData*>(data);
      call.data.correlation_id = ++correlations;
      call.enter = [](hip_api_id_t, CallData* entered) { entered->exit = noteCall; };
      call.exit = nullptr;
      return 0;
    }
    if (operation != kDispatch && operation != kCopy) return -1;
    if (reinterpret_cast<uintptr_t>(data) <= 1) return 0;  // a question, or a promise
    const auto& record = *static_cast<const Record*>(data);
    const std::scoped_lock lock(mutex);
    if (current != nullptr) {
      current->work_.push_back({record, operation == kDispatch ? record.kernel : ""});
    }
    hasWork.notify_all();
    return 0;
  }

  static void noteCall(hip_api_id_t number, CallData* call) {
    const std::scoped_lock lock(mutex);
    if (current != nullptr) current->calls_.push_back({number, call->data});
  }

  static inline std::mutex mutex;
  static inline std::condition_variable hasWork;
  static inline Tracer* current = nullptr;
  std::vector<Call> calls_;
  std::vector<Work> work_;
};

uint64_t now() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

std::vector<std::string> namesOf(const std::vector<Work>& work) {
  std::vector<std::string> names(work.size());
  std::ranges::transform(work, names.begin(), &Work::name);
  return names;
}

// Returns the launch's number.
uint64_t launch(const Tracer& tracer, hipGraphExec_t exec, hipStream_t stream) {
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  return tracer.lastCorrelation();
}

TEST_CASE("a tracer gets each call once, with its arguments, until it leaves") {
  const Stream stream = makeStream();
  const DeviceArray<int> words(4);
  int* address = words.data();
  void* arguments[] = {static_cast<void*>(&address)};
  const auto* kernel = reinterpret_cast<const void*>(tracedFirst);
  std::optional<Tracer> tracer(std::in_place);
  REQUIRE_OK(hipLaunchKernel(kernel, {2, 3, 1}, {4, 1, 1}, arguments, 16, stream));
  REQUIRE_OK(hipMemcpyAsync(address, address + 2, 8, hipMemcpyDeviceToDevice, stream));
  REQUIRE_OK(hipStreamSynchronize_spt(stream));

  const std::vector<Call> calls = tracer->calls();
  REQUIRE(calls.size() == 3);
  REQUIRE(calls[0].number == HIP_API_ID_hipLaunchKernel);
  const auto& launched = calls[0].data.args.hipLaunchKernel;
  CHECK(launched.function_address == kernel);
  CHECK(std::tuple(launched.numBlocks.x, launched.numBlocks.y, launched.dimBlocks.x) ==
        std::tuple(2U, 3U, 4U));
  CHECK(launched.args == static_cast<void**>(arguments));
  CHECK(launched.sharedMemBytes == 16);
  CHECK(launched.stream == stream);
  REQUIRE(calls[1].number == HIP_API_ID_hipMemcpyAsync);
  const auto& copied = calls[1].data.args.hipMemcpyAsync;
  CHECK((copied.dst == address && copied.src == address + 2 && copied.sizeBytes == 8));
  CHECK(copied.kind == hipMemcpyDeviceToDevice);
  CHECK(calls[2].number == HIP_API_ID_hipStreamSynchronize);

  hipRegisterTracerCallback(nullptr);
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(tracer->calls().size() == 3);
}

TEST_CASE("an eager kernel has a record with its name, its call and the time that it ran") {
  const Stream stream = makeStream();
  const Tracer tracer;
  const uint64_t before = now();
  tracedFirst<<<1, 1, 0, stream>>>(nullptr);
  const uint64_t call = tracer.lastCorrelation();
  REQUIRE_OK(hipStreamSynchronize(stream));
  const Work kernel = tracer.workOf(call, 1).front();
  CHECK(kernel.name == "tracedFirst");
  CHECK(std::string(hipApiName(tracer.calls().back().number)) == "hipStreamSynchronize");
  CHECK(kernel.command == 0x11f0);
  // ROCr estimates how the two clocks relate.
  constexpr uint64_t kSlack = 1'000'000'000;
  CHECK(
      (before - kSlack < kernel.begin && kernel.begin < kernel.end && kernel.end < now() + kSlack));
}

TEST_CASE("each stream has a number of its own in the records, also beyond the hardware queues") {
  std::vector<Stream> streams;
  while (streams.size() < 12) streams.push_back(makeStream());
  const Tracer tracer;
  const auto numberOf = [&](hipStream_t stream) {
    tracedFirst<<<1, 1, 0, stream>>>(nullptr);
    const uint64_t call = tracer.lastCorrelation();
    REQUIRE_OK(hipStreamSynchronize(stream));
    return tracer.workOf(call, 1).front().queue;
  };
  std::set<uint64_t> numbers;
  for (int round = 0; round < 2; ++round) {
    for (const Stream& stream : streams) numbers.insert(numberOf(stream));
  }
  CHECK(numbers.size() == streams.size());
}

TEST_CASE("a record comes although nobody waits for its kernel") {
  skipOnStock("holds records back until a batch ends");
  const Stream stream = makeStream();
  const Tracer tracer;
  tracedFirst<<<1, 1, 0, stream>>>(nullptr);
  CHECK(tracer.workOf(tracer.lastCorrelation(), 1, /*unprompted=*/true).front().name ==
        "tracedFirst");
}

TEST_CASE("copies and fills have records with their kinds and sizes") {
  skipOnStock("calls a copy with pinned memory one within the device");
  for (const size_t bytes : {size_t{256}, size_t{4} << 20}) {  // by a kernel, and by an engine
    const Stream stream = makeStream();
    const DeviceArray<char> device(2 * bytes);
    Owned<void*, hipHostFree> host;
    REQUIRE_OK(hipHostMalloc(host.out(), bytes));
    const Tracer tracer;
    std::vector<std::pair<uint64_t, uint32_t>> commands;
    const auto expect = [&](uint32_t command, hipError_t result) {
      REQUIRE_OK(result);
      commands.emplace_back(tracer.lastCorrelation(), command);
    };
    expect(0x1207, hipMemsetAsync(device.data(), 1, bytes, stream));
    expect(0x11f5,
           hipMemcpyAsync(device.data() + bytes, device.data(), bytes, hipMemcpyDefault, stream));
    expect(0x11f3, hipMemcpyAsync(host, device.data(), bytes, hipMemcpyDefault, stream));
    expect(0x11f4, hipMemcpyAsync(device.data(), host, bytes, hipMemcpyDefault, stream));
    REQUIRE_OK(hipStreamSynchronize(stream));
    for (const auto [call, command] : commands) {
      const Work work = tracer.workOf(call, 1).front();
      CHECK(std::tuple(work.operation, work.command, work.bytes) ==
            std::tuple(kCopy, command, bytes));
      CHECK((work.begin != 0 && work.begin <= work.end));
    }
  }
}

TEST_CASE("each replayed kernel has one record, tied to its launch") {
  const Graph graph = makeGraph();
  addKernel(graph, {addKernel(graph, {}, tracedFirst, nullptr)}, tracedSecond, nullptr);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  const Tracer tracer;
  std::vector<uint64_t> launches;
  while (launches.size() < 20) launches.push_back(launch(tracer, exec, stream));
  REQUIRE_OK(hipStreamSynchronize(stream));
  for (const uint64_t call : launches) {
    std::vector<std::string> names = namesOf(tracer.workOf(call, 2));
    // Now and then, stock gives a kernel the times of a later packet.
    if (runsOnStock()) std::ranges::sort(names);
    CHECK(names == std::vector<std::string>{"tracedFirst", "tracedSecond"});
  }
}

TEST_CASE("records follow a graph's edits, also those made while it waits") {
  skipOnStock("gives a waiting launch the names of later edits");
  const Graph graph = makeGraph();
  hipGraphNode_t first = addKernel(graph, {}, tracedFirst, nullptr);
  hipGraphNode_t second = addKernel(graph, {first}, tracedFirst, nullptr);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  Gate gate(stream);
  const Tracer tracer;
  const uint64_t original = launch(tracer, exec, stream);
  const KernelParams edit(tracedSecond, nullptr);
  REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, second, &edit.params));
  const uint64_t edited = launch(tracer, exec, stream);
  REQUIRE_OK(hipGraphNodeSetEnabled(exec, first, 0));
  const uint64_t shortened = launch(tracer, exec, stream);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(namesOf(tracer.workOf(original, 2)).back() == "tracedFirst");
  CHECK(namesOf(tracer.workOf(edited, 2)).back() == "tracedSecond");
  CHECK(namesOf(tracer.workOf(shortened, 1)).back() == "tracedSecond");
}

__global__ void countDown(unsigned* rounds, hipGraphConditionalHandle condition) {
  hipGraphSetConditional(condition, --*rounds != 0);
}

TEST_CASE("a loop has a record for each round, and a branch that is not taken has none") {
  skipOnStock(kHasNoConditionals);
  const DeviceArray<unsigned> rounds(std::vector{7U});
  const Graph graph = makeGraph();
  const auto again = makeCondition(graph, 1);
  const Conditional loop = addConditional(graph, {}, again, hipGraphCondTypeWhile);
  addKernel(loop.bodies[0], {}, countDown, rounds.data(), again);
  const Conditional never =
      addConditional(graph, {loop.node}, makeCondition(graph, 0), hipGraphCondTypeIf);
  addKernel(never.bodies[0], {}, tracedFirst, nullptr);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  const Tracer tracer;
  const uint64_t call = launch(tracer, exec, stream);
  REQUIRE_OK(hipStreamSynchronize(stream));
  for (const Work& work : tracer.workOf(call, 7))
    CHECK(work.name.find("countDown") != work.name.npos);
}

TEST_CASE("once the tracer has left, a graph asks of the GPU what it did before") {
  skipOnStock("is not held to counts");
  const Graph graph = makeGraph();
  Nodes last;
  for (int i = 0; i < 10; ++i) last = {addKernel(graph, last, tracedFirst, nullptr)};
  const Exec exec = instantiate(graph);
  const auto signalsInLaunch = [&] { return countDuring([&] { launchAndWait(exec); }).signals; };
  const uint64_t before = signalsInLaunch();
  {
    const Tracer tracer;
    CHECK(signalsInLaunch() == before + 10);
  }
  CHECK(signalsInLaunch() == before);
}

}  // namespace
}  // namespace test
