// Each liberty and each check of strict mode, with packets that break one rule and packets that
// keep it.

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>

#include "strict_rig.hpp"

namespace rig {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::Matches;

template <class T>
T* pointerIn(const Packet& packet, size_t offset) {
  T* pointer = nullptr;
  memcpy(static_cast<void*>(&pointer), &packet.bytes[offset], sizeof(void*));
  return pointer;
}

// Whichever ran second comes first.
const auto kReadRacesWithWrite =
    Matches(R"(race: (copyWord \[.*\] reads 0x\w+, which store \[.*\] writes|)"
            R"(store \[.*\] writes 0x\w+, which copyWord \[.*\] reads), and nothing orders them)");

TEST_CASE_METHOD(Strict, "packets without the barrier bit finish in either order", "[strict]") {
  std::set<uint32_t> results;
  const Packet otherWrite = unordered(kernel("store", words, 8));
  for (int attempt = 0; attempt < 200 && results.size() < 2; ++attempt) {
    CHECK_THAT(findingsOf({{first, {write, otherWrite}}}),
               Matches("race: store .* writes .*, which store .* writes, .*"));
    results.insert(words[0]);
  }
  CHECK(results == std::set<uint32_t>{7, 8});
}

TEST_CASE_METHOD(Strict, "the barrier bit orders a packet after all earlier ones", "[strict]") {
  const Packet other = unordered(kernel("store", words + 8, 1));
  const uint64_t unorderedBefore = counters().unorderedDispatches;
  CHECK(findingsOf({{first, {other, unordered(write), other, read}}}).empty());
  CHECK(words[1] == 7);
  CHECK(counters().unorderedDispatches - unorderedBefore == 3);
  CHECK_THAT(findingsOf({{first, {write, unordered(read)}}}), kReadRacesWithWrite);
}

TEST_CASE_METHOD(Strict, "a signal orders two queues, and nothing else does", "[strict]") {
  const hsa_signal_t written = signal();
  SECTION("a barrier packet") {
    CHECK(findingsOf({{first, {write.signalling(written)}}, {second, {waitFor(written), read}}})
              .empty());
  }
  SECTION("the dependency of a format 3 packet") {
    const Packet waitingRead = dispatch(Format::Ext3, "copyWord", words, 0).with(48, written);
    CHECK(findingsOf({{first, {write.signalling(written)}}, {second, {waitingRead}}}).empty());
  }
  SECTION("the host's wait") {
    first.submit(write.signalling(written));
    REQUIRE(completes(written));
    CHECK(findingsOf({{second, {read}}}).empty());
  }
  SECTION("the host's wait, passed on through a signal") {
    const hsa_signal_t relayed = signal();
    const hsa_signal_t done = signal();
    second.submit(waitFor(relayed));
    second.submit(read.signalling(done));
    letEmulatorLook();
    first.submit(write.signalling(written));
    REQUIRE(completes(written));
    hsa_signal_store_screlease(relayed, 0);
    REQUIRE(completes(done));
  }
  SECTION("no wait") {
    CHECK_THAT(findingsOf({{first, {write.signalling(written)}}, {second, {read}}}),
               kReadRacesWithWrite);
  }
  SECTION("a signal on a later packet that lacks the barrier bit") {
    const Packet later = unordered(kernel("store", words + 8, 1)).signalling(written);
    CHECK_THAT(findingsOf({{first, {write, later}}, {second, {waitFor(written), read}}}),
               kReadRacesWithWrite);
  }
}

TEST_CASE_METHOD(Strict, "work that may overlap makes no finding", "[strict]") {
  const auto overlap = [&](const Packet& one, const Packet& other) {
    return findingsOf({{first, {one}}, {second, {other}}});
  };
  SECTION("neighbouring bytes") {
    CHECK(overlap(kernel("storeByte", words, 0), kernel("storeByte", words, 1)).empty());
    CHECK(words[0] == 0x0201);
  }
  SECTION("writes of one value") { CHECK(overlap(write, write).empty()); }
  SECTION("atomics") {
    const Packet count = kernel("countGroups", words, 0);
    CHECK(overlap(count, count).empty());
    CHECK(words[0] == 2);
  }
  SECTION("data behind a flag") {
    CHECK(overlap(kernel("awaitFlag", words, 0), kernel("storeThenFlag", words, 5)).empty());
    CHECK(words[2] == 5);
  }
}

TEST_CASE_METHOD(Strict, "a nontemporal load polls only in coherent memory",
                 "[strict][nontemporal]") {
  auto* data = allocate<uint32_t>(gpu(), 2);
  CHECK_THAT(
      findingsOf({{first, {kernel("store", data, 7)}}, {second, {kernel("streamWord", data, 0)}}}),
      Matches("race: .*streamWord.*"));
  CHECK(findingsOf({{first, {kernel("streamUntilFlag", words, 0)}},
                    {second, {kernel("storeThenFlag", words, 5)}}})
            .empty());
  CHECK(words[2] == 5);
}

TEST_CASE_METHOD(Strict, "a read needs a release and then an acquire", "[strict]") {
  const auto stale = [](const std::string& fence) {
    return Matches("stale read: copyWord .* which store .* with no " + fence + " at agent scope.*");
  };
  const Packet unreleased = fenced(write, kAgent, kNone);
  const Packet unacquired = fenced(read, kNone, kAgent);
  CHECK_THAT(findingsOf({{first, {unreleased, read}}}), stale("release"));
  CHECK_THAT(findingsOf({{first, {write, unacquired}}}), stale("acquire"));
  // One packet acquires before it releases.
  const Packet both = fenced(kBarrier, kAgent, kAgent);
  CHECK_THAT(findingsOf({{first, {unreleased, both, unacquired}}}), stale("acquire"));
  CHECK(findingsOf({{first, {unreleased, both, both, unacquired}}}).empty());
}

TEST_CASE_METHOD(Strict, "a read on another GPU needs both fences at system scope", "[strict]") {
  const auto release = GENERATE(kAgent, kSystem);
  const auto acquire = GENERATE(kAgent, kSystem);
  Queue abroad(gpu(1));
  const hsa_signal_t written = signal();
  const Packet readAbroad = dispatch(Format::Base, "copyWord", words, 0, 1);
  const std::string findings =
      findingsOf({{first, {fenced(write, kAgent, release).signalling(written)}},
                  {abroad, {waitFor(written), fenced(readAbroad, acquire, kAgent)}}});
  if (release == kSystem && acquire == kSystem) {
    CHECK(findings.empty());
  } else {
    CHECK_THAT(findings, Matches(R"(stale read: copyWord \[GPU 1 .* with no )" +
                                 std::string(release == kAgent ? "release" : "acquire") +
                                 " at system scope.*"));
  }
}

TEST_CASE_METHOD(Strict, "the host's read needs a system release", "[strict]") {
  const auto hostReads = reinterpret_cast<decltype(&hipshotEmulatorHostReads)>(
      dlsym(RTLD_DEFAULT, "hipshotEmulatorHostReads"));
  uint32_t* word = GENERATE(false, true) ? words : allocate<uint32_t>(gpu(), 2);
  CHECK(findingsOf({{first, {kernel("store", word, 7)}}}).empty());
  hostReads(word + 1, 4);
  CHECK(takeFindings().empty());
  hostReads(word, 4);
  CHECK_THAT(takeFindings(), Matches("stale read: the host reads .* which store .* no release .*"));
  CHECK(findingsOf({{first, {fenced(kBarrier, kNone, kSystem)}}}).empty());
  hostReads(word, 4);
}

TEST_CASE_METHOD(Strict, "the host's write to cached memory needs a system acquire", "[strict]") {
  const bool isCoherent = GENERATE(false, true);
  const auto acquire = GENERATE(kAgent, kSystem);
  uint32_t* memory = isCoherent ? words : coarseShared<uint32_t>(2);
  const Packet readIt = kernel("copyWord", memory, 0);
  const Packet cacheIt = GENERATE(false, true) ? readIt : kernel("store", memory, 7);
  CHECK(findingsOf({{first, {cacheIt, cacheIt}}}).empty());
  memory[0] = 9;
  CHECK_THAT(findingsOf({{first, {fenced(readIt, acquire, kAgent)}}}),
             Matches(isCoherent || acquire == kSystem
                         ? ""
                         : "stale read: copyWord .* which the host wrote, with no acquire at .*"));
}

TEST_CASE_METHOD(Strict, "what a packet refers to must not change in flight", "[strict]") {
  const Packet packet = dispatch(Format::Ext4, "store", words, 7);
  const hsa_signal_t gate = signal();
  const hsa_signal_t done = signal();
  first.submit(waitFor(gate));
  const uint64_t index = first.reserve();
  first.publish(index, packet.signalling(done));
  first.ring(index);
  letEmulatorLook();
  std::string expected;
  SECTION("arguments") {
    pointerIn<uint32_t>(packet, 40)[2] = 8;
    expected = "changed in flight: store .* its arguments at .*";
  }
  SECTION("launch descriptor") {
    pointerIn<uint8_t>(packet, 48)[1] = 1;
    expected = "changed in flight: store .* its launch descriptor at .*";
  }
  SECTION("kernel descriptor") {
    pointerIn<uint8_t>(packet, 32)[24] = 1;
    expected = "changed in flight: store .* its kernel descriptor at .*";
  }
  SECTION("freed launch descriptor") {
    REQUIRE_HSA(hsa_amd_memory_pool_free(pointerIn<void>(packet, 48)));
    expected = "freed in flight: store .* its launch descriptor at .*";
  }
  SECTION("slot") {
    first.publish(index, packet.with(12, 2).signalling(done));
    expected = "changed in flight: a packet .* after its header became valid";
  }
  hsa_signal_store_screlease(gate, 0);
  REQUIRE(completes(done));
  CHECK_THAT(awaitFindings(), Matches(expected));
}

TEST_CASE_METHOD(Strict, "arguments may change once their packet has finished", "[strict]") {
  CHECK(findingsOf({{first, {write}}}).empty());
  pointerIn<uint32_t>(write, 40)[2] = 8;
  CHECK(findingsOf({{first, {write}}}).empty());
  CHECK(words[0] == 8);
}

TEST_CASE_METHOD(Strict, "a signal must not be armed again before its waiters pass", "[strict]") {
  const hsa_signal_t gate = signal();
  const hsa_signal_t reused = signal();
  const hsa_signal_t done = signal();
  second.submit(waitFor(gate));
  second.submit(waitFor(reused).signalling(done));
  first.submit(write.signalling(reused));
  REQUIRE(completes(reused));
  const bool isEarly = GENERATE(false, true);
  if (!isEarly) {
    hsa_signal_store_screlease(gate, 0);
    REQUIRE(completes(done));
  }
  letEmulatorLook();
  hsa_signal_store_screlease(reused, 1);
  first.submit(read.signalling(reused));
  REQUIRE(completes(reused));
  hsa_signal_store_screlease(gate, 0);
  REQUIRE(completes(done));
  CHECK_THAT(takeFindings(), Matches(isEarly ? "signal re-armed: a barrier .* already 1" : ""));
}

TEST_CASE_METHOD(Strict, "a completion signal must be armed", "[strict]") {
  CHECK_THAT(findingsOf({{first, {write.signalling(signal(0))}}}),
             Matches("signal not armed: store .*"));
}

TEST_CASE_METHOD(Strict, "queues that wait for each other are stopped", "[strict]") {
  const hsa_signal_t written = signal();
  const hsa_signal_t wasRead = signal();
  const hsa_signal_t leftToHost = signal();
  spare.submit(waitFor(leftToHost));
  first.submit(waitFor(wasRead));
  first.submit(write.signalling(written));
  second.submit(waitFor(written));
  second.submit(read.signalling(wasRead));
  CHECK(first.awaitError() == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  CHECK(second.awaitError() == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  CHECK_THAT(takeFindings(), Matches("wait cycle: a barrier .*") &&
                                 ContainsSubstring("waits for store") &&
                                 ContainsSubstring("waits for copyWord"));
  hsa_signal_store_screlease(leftToHost, 0);
  letEmulatorLook();
}

TEST_CASE_METHOD(Strict, "the doorbell must name a batch's last packet", "[strict]") {
  const hsa_signal_t done = signal();
  const uint64_t index = first.reserve();
  first.publish(first.reserve(), read.signalling(done));
  first.publish(index, write);
  first.ring(index);
  CHECK_THAT(awaitFindings(), Matches(R"(doorbell: .* packet 1\] is published, but .*)"));
  CHECK(completes(done));
}

TEST_CASE_METHOD(Strict, "a packet waits for the write index to cover it", "[strict]") {
  const hsa_signal_t done = signal();
  const uint64_t index = hsa_queue_load_write_index_relaxed(first.get());
  first.publish(index, write.signalling(done));
  first.ring(index);
  CHECK_THAT(awaitFindings(), Matches(R"(write index: store .* packet 0\] is published, but .*)"));
  CHECK(staysPending(done));
  first.reserve();
  CHECK(completes(done));
  takeFindings();  // It is made again for as long as the fault lasts.
}

TEST_CASE_METHOD(Strict, "the write index must not cover a slot that is being written",
                 "[index-last]") {
  const hsa_signal_t done = signal();
  const auto findingsWithPause = [&](hsa_queue_t* queue, bool advancesFirst, const Packet& packet) {
    hsa_signal_store_screlease(done, 1);
    const uint64_t index = hsa_queue_load_write_index_relaxed(queue);
    if (advancesFirst) hsa_queue_store_write_index_screlease(queue, index + 1);
    letEmulatorLook();
    publish(queue, index, packet.signalling(done));
    letEmulatorLook();
    hsa_queue_store_write_index_screlease(queue, index + 1);
    hsa_signal_store_screlease(queue->doorbell_signal, static_cast<int64_t>(index));
    REQUIRE(completes(done));
    return takeFindings();
  };
  SECTION("index last") { CHECK(findingsWithPause(first.get(), false, write).empty()); }
  SECTION("index first") {
    CHECK_THAT(findingsWithPause(first.get(), true, write),
               Matches(R"(torn fetch: a packet .* packet 0\] was still being written .*)"));
  }
  SECTION("index first, in what could be a queue of ROCr's until it gets a program's kernel") {
    CHECK(findingsWithPause(first.get(), true, kBarrier).empty());
    CHECK_THAT(findingsWithPause(first.get(), false, write), Matches("torn fetch: .* packet 0.*"));
  }
  SECTION("index first, in the cooperative queue") {
    Queue cooperative(gpu(), HSA_QUEUE_TYPE_COOPERATIVE);
    CHECK(findingsWithPause(cooperative.get(), true, write).empty());
  }
}

TEST_CASE_METHOD(Strict, "a valid header runs before its doorbell, or waits for it", "[strict]") {
  std::set<bool> ranEarly;
  for (int attempt = 0; attempt < 200 && ranEarly.size() < 2; ++attempt) {
    const hsa_signal_t done = signal();
    const uint64_t index = first.reserve();
    first.publish(index, kBarrier.signalling(done));
    ranEarly.insert(!staysPending(done));
    first.ring(index);
    REQUIRE(completes(done));
  }
  CHECK(ranEarly.size() == 2);
}

TEST_CASE_METHOD(Strict, "the read index passes a packet that is still running", "[strict]") {
  const hsa_signal_t done = signal();
  first.submit(kernel("spinUntil", words, 1).signalling(done));
  CHECK(eventually([&] {
    return hsa_queue_load_read_index_scacquire(first.get()) ==
           hsa_queue_load_write_index_relaxed(first.get());
  }));
  CHECK(hsa_signal_load_scacquire(done) == 1);
  std::atomic_ref(words[0]).store(1);
  CHECK(completes(done));
}

TEST_CASE_METHOD(Strict, "indices pass 32 bits, and a consumed slot cannot be replayed",
                 "[strict]") {
  for (uint32_t packet = 0; packet < Queue::kSlots; ++packet) first.submit(write);
  const uint64_t index = first.reserve();
  CHECK(index >> 32 == 1);
  std::atomic_ref(*first.slot(index)).store(0x00030B02);
  first.ring(index);
  CHECK(first.awaitError() == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
}

TEST_CASE_METHOD(Strict, "a kernel's store to a header or a signal orders work", "[strict]") {
  auto* addresses = shared<uint64_t>(2);
  addresses[0] = reinterpret_cast<uint64_t>(words);
  const hsa_signal_t done = signal();
  const Packet reader = read.signalling(done);
  uint32_t released = 0;
  SECTION("header") {
    const uint64_t index = second.reserve();
    second.publish(index, reader.with(0, HSA_PACKET_TYPE_INVALID));
    second.ring(index);
    addresses[1] = reinterpret_cast<uint64_t>(second.slot(index));
    memcpy(&released, reader.bytes.data(), sizeof released);
  }
  SECTION("signal") {
    const hsa_signal_t written = signal();
    second.submit(waitFor(written));
    second.submit(reader);
    addresses[1] = written.handle + 8;
  }
  letEmulatorLook();
  first.submit(kernel("storeThenRelease", addresses, released));
  REQUIRE(completes(done));
  CHECK(words[1] == 7);
}

TEST_CASE_METHOD(Strict, "a kernel gets scratch while others may overlap it", "[strict]") {
  const Packet scratch = unordered(kernel("useScratch", words + 8, 5));
  CHECK(findingsOf({{first, {write, scratch, read}}}).empty());
  CHECK(words[8] == 25);
}

}  // namespace
}  // namespace rig
