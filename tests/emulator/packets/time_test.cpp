// Timestamps, the slow GPU, and what the emulator's thread does while there is no work.

#include <catch2/generators/catch_generators.hpp>
#include <filesystem>
#include <fstream>

#include "rig.hpp"

namespace rig {
namespace {

using namespace std::chrono_literals;

// The option that CMakeLists.txt gives the cases tagged [slow], in nanoseconds.
constexpr uint64_t kSlowTime = 2'000'000;

const Packet kBarrierAnd = Packet{}.with(0, 0x0103);

// ROCr's timestamps count nanoseconds here.
uint64_t now() {
  uint64_t time = 0;
  hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &time);
  return time;
}

class Timed : public Rig {
 public:
  Timed() {
    for (const Queue* queue : {&first, &second}) {
      REQUIRE_HSA(hsa_amd_profiling_set_profiler_enabled(queue->get(), 1));
    }
  }

  hsa_signal_t launch(Queue& queue, const std::string& kernel, uint32_t* word, uint32_t value) {
    const hsa_signal_t done = signal();
    queue.submit(dispatch(Format::Base, kernel, word, value).signalling(done));
    return done;
  }

  hsa_amd_profiling_dispatch_time_t timeOf(hsa_signal_t done) {
    REQUIRE(completes(done));
    hsa_amd_profiling_dispatch_time_t time;
    REQUIRE_HSA(hsa_amd_profiling_get_dispatch_time(gpu(), done, &time));
    return time;
  }

  uint32_t* words = shared<uint32_t>(4);
  Queue first{gpu()};
  Queue second{gpu()};
};

// How often the emulator's thread has gone to sleep.
uint64_t sleepsOfEmulator() {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(task.path() / "status");
    std::string word;
    if (!(status >> word >> word) || word != "emulated-gpu") continue;
    while (status >> word && word != "voluntary_ctxt_switches:") {
    }
    if (uint64_t count = 0; status >> count) return count;
  }
  FAIL("the emulator has no thread");
  return 0;
}

TEST_CASE_METHOD(Timed, "timestamps span a profiled dispatch", "[any][strict]") {
  const uint64_t submitted = now();
  const hsa_signal_t done = launch(first, "flagThenAwait", words, 0);
  REQUIRE(eventually([&] { return std::atomic_ref(words[0]).load() != 0; }));
  const uint64_t running = now();
  REQUIRE(staysPending(done));
  const uint64_t released = now();
  std::atomic_ref(words[1]).store(1);
  const auto time = timeOf(done);
  CHECK(submitted < time.start);
  CHECK(time.start < running);
  CHECK(released < time.end);
}

TEST_CASE_METHOD(Timed, "kernels that wait for each other overlap", "[any][strict]") {
  for (int round = 0; round < 20; ++round) {
    words[0] = words[1] = 0;
    const hsa_signal_t oneDone = launch(first, "flagThenAwait", words, 0);
    const hsa_signal_t otherDone = launch(second, "flagThenAwait", words, 1);
    const auto one = timeOf(oneDone);
    const auto other = timeOf(otherDone);
    CHECK(one.start < other.end);
    CHECK(other.start < one.end);
  }
}

TEST_CASE_METHOD(Timed, "short kernels are short, and do not overlap", "[any][strict]") {
  for (int round = 0; round < 20; ++round) {
    const hsa_signal_t gate = signal();
    for (Queue* queue : {&first, &second}) queue->submit(kBarrierAnd.with(8, gate));
    const hsa_signal_t oneDone = launch(first, "store", words, 1);
    const hsa_signal_t otherDone = launch(second, "store", words + 1, 1);
    hsa_signal_store_screlease(gate, 0);
    const auto one = timeOf(oneDone);
    const auto other = timeOf(otherDone);
    CHECK(one.start < one.end);
    CHECK(one.end - one.start < 2'000);
    CHECK(other.end - other.start < 2'000);
    CHECK((one.end <= other.start || other.end <= one.start));
  }
}

TEST_CASE_METHOD(Timed, "a slow GPU takes its time for each dispatch and copy", "[slow]") {
  constexpr uint32_t kCount = 20;
  const uint64_t before = now();
  SECTION("dispatches") {
    const Packet count = dispatch(Format::Base, "countGroups", words, 0);
    for (uint32_t index = 1; index < kCount; ++index) first.submit(count);
    const auto last = timeOf(launch(first, "countGroups", words, 0));
    CHECK(words[0] == kCount);
    CHECK(last.end - last.start > kSlowTime * 9 / 10);  // ROCr estimates the clock's rate.
  }
  SECTION("copies") {
    auto* vram = allocate<uint32_t>(gpu(), 1);
    const hsa_signal_t done = signal(kCount);
    for (uint32_t index = 0; index < kCount; ++index) {
      REQUIRE_HSA(hsa_amd_memory_async_copy(vram, gpu(), words, cpu(), 4, 0, nullptr, done));
    }
    REQUIRE(completes(done));
  }
  CHECK(now() - before >= kCount * kSlowTime);
}

TEST_CASE_METHOD(Timed, "a GPU that only waits for a signal seldom wakes", "[any]") {
  const hsa_signal_t gate = signal();
  const hsa_signal_t done = signal();
  first.submit(kBarrierAnd.with(8, gate).signalling(done));
  std::this_thread::sleep_for(400ms);
  const uint64_t start = now();
  const uint64_t before = sleepsOfEmulator();
  std::this_thread::sleep_for(200ms);
  const uint64_t sleeps = sleepsOfEmulator() - before;
  CHECK(sleeps < (now() - start) / 2'000'000);
  hsa_signal_store_screlease(gate, 0);
  CHECK(completes(done));
}

TEST_CASE_METHOD(Timed, "the emulator sleeps while a kernel spins on memory",
                 "[any][nontemporal]") {
  const hsa_signal_t done = launch(first, GENERATE("awaitFlag", "streamUntilFlag"), words, 0);
  const uint64_t before = sleepsOfEmulator();
  CHECK(eventually([&] { return sleepsOfEmulator() > before + 100; }));
  std::atomic_ref(words[1]).store(1);
  CHECK(completes(done));
}

}  // namespace
}  // namespace rig
