// Hand-written PM4 buffers on the gfx1100: ones that are right, and ones with a planted fault.

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "strict_rig.hpp"

namespace rig {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::Matches;
using Words = std::vector<uint32_t>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class T>
T fieldAt(const void* bytes, size_t offset) {
  T value;
  memcpy(static_cast<void*>(&value), static_cast<const char*>(bytes) + offset, sizeof(T));
  return value;
}

constexpr uint32_t kScalarCache = 0x80;
constexpr uint32_t kVectorCache = 0x100;
constexpr uint32_t kL1 = 0x200;
constexpr uint32_t kUpToL1 = kScalarCache | kVectorCache | kL1;
constexpr uint32_t kInvalidateL2 = 0x4000;
constexpr uint32_t kWriteL2Back = 0x8000;

Words waitForIdle() { return {0xc000'4600, 0x407}; }
Words invalidate(uint32_t caches) { return {0xc006'5800, 0, ~0U, 0xff, 0, 0, 10, caches}; }
Words dispatchOne(uint32_t initiator = 0x8005) { return {0xc003'1502, 1, 1, 1, initiator}; }

Words set(uint32_t first, const Words& values) {
  return Words{0xc000'7602 | static_cast<uint32_t>(values.size()) << 16, first} + values;
}

Words argumentsOf(const Packet& dispatch) {
  const auto arguments = fieldAt<uint64_t>(dispatch.bytes.data(), 40);
  return set(0x240, {static_cast<uint32_t>(arguments), static_cast<uint32_t>(arguments >> 32)});
}

// With the bits for privileged waves and for the trap handler, unless those are given.
Words resourcesOf(const Packet& dispatch, uint32_t first = 1 << 20, uint32_t second = 1 << 6) {
  const auto* descriptor = fieldAt<const char*>(dispatch.bytes.data(), 32);
  return set(0x212, {fieldAt<uint32_t>(descriptor, 48) | first,
                     fieldAt<uint32_t>(descriptor, 52) | second});
}

// All but the arguments, for one work-item.
Words programOf(const Packet& dispatch) {
  const auto* descriptor = fieldAt<const char*>(dispatch.bytes.data(), 32);
  const auto entry = reinterpret_cast<uint64_t>(descriptor + fieldAt<int64_t>(descriptor, 16));
  return set(0x207, {1, 1, 1}) +
         set(0x20c, {static_cast<uint32_t>(entry >> 8), static_cast<uint32_t>(entry >> 40)}) +
         resourcesOf(dispatch) + set(0x215, {0}) + set(0x218, {0}) +
         set(0x228, {fieldAt<uint32_t>(descriptor, 44)});
}

Words run(const Packet& dispatch) {
  return programOf(dispatch) + argumentsOf(dispatch) + dispatchOne();
}

class Pm4 : public Strict {
 public:
  // With the barrier bit, and no fences.
  Packet start(const Words& buffer) {
    void* memory = nullptr;
    REQUIRE_HSA(hsa_amd_memory_pool_allocate(firstPool(cpu()), 4 * buffer.size(),
                                             HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG, &memory));
    memcpy(share(memory), buffer.data(), 4 * buffer.size());
    return Packet{}
        .with(0, 0x0001'0100)
        .with(4, 0xc002'3f00)
        .with(8, memory)
        .with<uint32_t>(16, buffer.size() | 1U << 23)
        .with(20, 10);
  }

  std::string findingsOfBuffer(const Words& buffer) {
    return findingsOf({{first, {start(buffer + waitForIdle())}}});
  }

  hsa_status_t errorOf(const Packet& packet) {
    Queue queue(gpu());
    queue.submit(packet);
    return queue.awaitError();
  }
};

TEST_CASE_METHOD(Pm4, "a buffer runs its dispatches, with the registers as last set", "[pm4]") {
  const Words order = waitForIdle() + invalidate(kUpToL1);
  const Words buffer = run(write) + order + run(read) + order +
                       argumentsOf(kernel("copyWord", words, 1)) + dispatchOne();
  const HipshotEmulatorCounters before = counters();
  CHECK(findingsOfBuffer(buffer).empty());
  CHECK(words[2] == 7);
  const HipshotEmulatorCounters after = counters();
  CHECK(after.pm4Buffers - before.pm4Buffers == 1);
  CHECK(after.pm4Words - before.pm4Words == buffer.size() + 2);
  CHECK(after.pm4Dispatches - before.pm4Dispatches == 3);
  CHECK(after.pm4Waits - before.pm4Waits == 3);
  CHECK(after.baseDispatches == before.baseDispatches);
}

TEST_CASE_METHOD(Pm4, "a grid is given in workgroups or in work-items", "[pm4]") {
  const Packet count = kernel("countGroups", words, 0);
  const Words prepared = programOf(count) + argumentsOf(count) + set(0x207, {4});
  CHECK(findingsOfBuffer(prepared + Words{0xc003'1502, 8, 3, 1, 0x8005}).empty());
  CHECK(std::exchange(words[0], 0) == 24);
  CHECK(findingsOfBuffer(prepared + Words{0xc003'1502, 8, 3, 1, 0x8025}).empty());
  CHECK(words[0] == 6);
}

TEST_CASE_METHOD(Pm4, "kernels that nothing orders run side by side in one queue", "[pm4]") {
  const Packet one = kernel("flagThenAwait", words, 0);
  const Packet other = kernel("flagThenAwait", words, 1);
  SECTION("in a buffer") { CHECK(findingsOfBuffer(run(one) + run(other)).empty()); }
  SECTION("without the barrier bit") {
    CHECK(findingsOf({{first, {one, unordered(other)}}}).empty());
  }
  CHECK(words[0] + words[1] == 2);
}

TEST_CASE_METHOD(Pm4, "a wait and a barrier bit hold what follows", "[pm4]") {
  const Packet spin = kernel("spinUntil", words + 8, 1);
  const hsa_signal_t done = signal();
  SECTION("a wait") {
    first.submit(start(run(spin) + waitForIdle() + run(write) + waitForIdle()).signalling(done));
  }
  SECTION("a barrier bit") {
    first.submit(spin);
    first.submit(write.signalling(done));
  }
  CHECK(staysPending(done));
  CHECK(std::atomic_ref(words[0]) == 0);
  std::atomic_ref(words[8]).store(1);
  REQUIRE(completes(done));
  CHECK(words[0] == 7);
}

TEST_CASE_METHOD(Pm4, "a register that is wrong, unset or unknown stops the queue", "[pm4]") {
  const Words prepared = programOf(write) + argumentsOf(write);
  const Words unprivileged = resourcesOf(write, 0);
  const Words withoutTraps = resourcesOf(write, 1 << 20, 0);
  const Words fault = GENERATE_COPY(
      unprivileged, withoutTraps,                                                   // incomplete
      set(0x212, {0}), set(0x213, {0}), set(0x228, {1 << 12}), set(0x240, {8, 0}),  // wrong
      set(0x216, {0}), set(0x22d, {0}), set(0x24f, {0, 0}), set(0x100, {0}),        // unknown
      set(0x215, {0x3ff}), set(0x218, {1}), set(0x207, {1 << 16}));                 // unknown bits
  CAPTURE(fault);
  CHECK(errorOf(start(prepared + fault + dispatchOne() + waitForIdle())) ==
        HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  CHECK(words[0] == 0);
}

TEST_CASE_METHOD(Pm4, "a buffer cannot use the registers of an earlier one", "[pm4]") {
  CHECK(findingsOfBuffer(run(write)).empty());
  first.submit(start(argumentsOf(write) + dispatchOne() + waitForIdle()));
  CHECK(first.awaitError() == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
}

TEST_CASE_METHOD(Pm4, "an address at which no kernel starts stops the queue", "[pm4]") {
  CHECK(errorOf(start(programOf(write) + argumentsOf(write) + set(0x20c, {1}) + dispatchOne() +
                      waitForIdle())) == HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
}

TEST_CASE_METHOD(Pm4, "a command or a flag that is unknown stops the queue", "[pm4]") {
  const Words fault = GENERATE(Words{0xc000'1000, 0},      // an opcode
                               Words{0x8000'0000},         // a type
                               Words{0xc000'4601, 0x407},  // a predicate
                               Words{0xc000'4600, 0x410},  // an event
                               Words{0xc001'4600, 0x407, 0}, Words{0xc0ff'7602, 0x240},  // lengths
                               invalidate(kUpToL1 | 1 << 10), dispatchOne(0x800d),
                               dispatchOne(0x8001), dispatchOne(0x5));  // The kernel is wave32.
  CAPTURE(fault);
  CHECK(errorOf(start(programOf(write) + argumentsOf(write) + fault + waitForIdle())) ==
        HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
}

TEST_CASE_METHOD(Pm4, "a buffer or its packet that is unfit stops the queue", "[pm4]") {
  const Packet good = start(run(write) + waitForIdle());
  for (const Packet& bad :
       {start(run(write)), start(run(kernel("useScratch", words, 3)) + waitForIdle()),
        good.with(4, 0xc002'3300), good.with(8, uint64_t{4096}), good.with<uint8_t>(18, 0),
        good.with(20, 0), good.with(24, 1), good.with<uint8_t>(3, 1)}) {
    CHECK(errorOf(bad) == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  }
}

TEST_CASE_METHOD(Pm4, "a missing wait in a buffer is a race", "[pm4-strict]") {
  CHECK_THAT(findingsOfBuffer(run(write) + invalidate(kUpToL1) + run(read)),
             Matches("race: .*copyWord.*"));
}

TEST_CASE_METHOD(Pm4, "a read needs the caches on its way emptied after the wait", "[pm4-strict]") {
  auto* data = allocate<uint32_t>(gpu(), 2);
  const auto findingsWith = [&](const char* reader, const Words& between) {
    const Words stored = invalidate(kUpToL1) + run(kernel("store", data, 7));
    return findingsOfBuffer(stored + between + run(kernel(reader, data, 0)));
  };
  const auto isStale = Matches("stale read: .*, which store .* wrote, .*");
  for (const char* reader : {"copyWord", "streamWord"}) {  // with a scalar load, and a vector load
    CAPTURE(reader);
    CHECK(findingsWith(reader, waitForIdle() + invalidate(kUpToL1)).empty());
    CHECK_THAT(findingsWith(reader, waitForIdle()), isStale);
    CHECK_THAT(findingsWith(reader, invalidate(kUpToL1) + waitForIdle()), isStale);
    CHECK_THAT(findingsWith(reader, waitForIdle() + invalidate(kUpToL1 - kL1)), isStale);
  }
  const Words sparesScalarCache = waitForIdle() + invalidate(kVectorCache | kL1);
  CHECK(findingsWith("streamWord", sparesScalarCache).empty());
  CHECK_THAT(findingsWith("copyWord", sparesScalarCache), ContainsSubstring("scalar cache"));
  CHECK_THAT(findingsWith("streamWord", waitForIdle() + invalidate(kScalarCache | kL1)), isStale);
}

TEST_CASE_METHOD(Pm4, "AQL fences on the gfx1100 reach the same caches", "[pm4-strict]") {
  CHECK(findingsOf({{first, {write, start(invalidate(kUpToL1) + run(read) + waitForIdle())}}})
            .empty());
  CHECK(findingsOf({{first, {start(run(write) + waitForIdle()), read}}}).empty());
  CHECK_THAT(
      findingsOf({{first, {start(run(write) + waitForIdle()), fenced(read, kNone, kAgent)}}}),
      ContainsSubstring("with no acquire at agent scope"));
}

TEST_CASE_METHOD(Pm4, "between GPUs, L2 must be written back and emptied", "[pm4-strict]") {
  Queue ofPeer(gpu(1));
  const auto findingsWith = [&](uint32_t afterWrite, uint32_t beforeRead) {
    const hsa_signal_t written = signal();
    const Packet writes = start(run(write) + waitForIdle() + invalidate(afterWrite));
    const Packet reads =
        start(invalidate(beforeRead) + run(dispatch(Format::Base, "copyWord", words, 0, 1)) +
              waitForIdle());
    return findingsOf({{first, {writes.signalling(written)}}, {ofPeer, {waitFor(written), reads}}});
  };
  CHECK(findingsWith(kWriteL2Back, kUpToL1 | kInvalidateL2).empty());
  CHECK_THAT(findingsWith(kUpToL1, kUpToL1 | kInvalidateL2),
             ContainsSubstring("with no release at system scope"));
  CHECK_THAT(findingsWith(kWriteL2Back, kUpToL1),
             ContainsSubstring("with no acquire at system scope"));
}

TEST_CASE_METHOD(Pm4, "a buffer must not change while its packet is in flight", "[pm4-strict]") {
  const hsa_signal_t gate = signal();
  const hsa_signal_t done = signal();
  const Packet packet = start(run(write) + waitForIdle());
  first.submit(waitFor(gate));
  first.submit(packet.signalling(done));
  letEmulatorLook();
  fieldAt<uint32_t*>(packet.bytes.data(), 8)[2] = 2;
  hsa_signal_store_screlease(gate, 0);
  REQUIRE(completes(done));
  CHECK_THAT(takeFindings(), Matches("changed in flight: a PM4 buffer .* its words at .* changed"));
}

}  // namespace
}  // namespace rig
