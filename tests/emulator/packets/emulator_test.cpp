// The emulator as ROCr sees it. A tag names the options that a case needs; see CMakeLists.txt.

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <numeric>

#include "emulator/options.hpp"
#include "rig.hpp"

namespace rig {
namespace {

using Catch::Matchers::ContainsSubstring;
using hipshot::emulator::parseOptions;
using hipshot::emulator::Profile;

const Packet kBarrierAnd = Packet{}.with(0, 0x0103);
const Packet kBarrierOr = Packet{}.with(0, 0x0105);
const Packet kBarrierValue = Packet{}.with(0, 0x00020100);

TEST_CASE("options are parsed", "[any]") {
  const auto defaults = parseOptions("");
  CHECK(defaults.profile == Profile::Gfx90aExt);
  CHECK(defaults.gpus == 1);
  CHECK_FALSE((defaults.skipShaders || defaults.stats || defaults.seed));

  const auto all = parseOptions("gpus=2, skip-shaders,run=a,,run=b ,seed=0,stats,gfx90a,");
  CHECK(all.profile == Profile::Gfx90a);
  CHECK(all.gpus == 2);
  CHECK(all.runPrefixes == std::vector<std::string>{"a", "b"});
  CHECK((all.skipShaders && all.stats && all.seed == 0U));

  const auto rare = parseOptions("slow=300,index-last");
  CHECK(rare.slowMicroseconds == 300);
  CHECK((rare.indexLast && rare.strict));
  CHECK_FALSE(parseOptions("strict").indexLast);
}

TEST_CASE("a bad option is refused by name", "[any]") {
  const std::string word = GENERATE("strict=1", "gfx803", "fast", "gpus", "gpus=0", "gpus=9",
                                    "gpus=2x", "seed=-1", "run=", "slow", "slow=1ms", "stats=1");
  CHECK_THROWS_WITH(parseOptions("stats," + word), ContainsSubstring("'" + word + "'"));
}

TEST_CASE_METHOD(Rig, "every format runs its whole grid and is counted", "[any]") {
  const Format format = GENERATE(Format::Base, Format::Ext3, Format::Ext4);
  auto* groups = shared<uint32_t>();
  // 6 by 3 by 2 workgroups of 4 by 1 by 1; in the ext formats, as clusters of 2 by 1 by 1.
  Packet packet = dispatch(format, "countGroups", groups, 0).with<uint16_t>(4, 4);
  packet = format == Format::Base ? packet.with(12, 24).with(16, 3).with(20, 2)
                                  : packet.with(12, 3).with(16, 0x00020003).with<uint8_t>(20, 2);
  const hsa_signal_t done = signal();
  Queue queue(gpu());
  const auto before = counters();
  queue.submit(packet.with<uint8_t>(1, 0x13).signalling(done));  // releases to the system
  REQUIRE(completes(done));
  const auto after = counters();

  CHECK(*groups == 36);
  CHECK(hsa_queue_load_read_index_scacquire(queue.get()) == 1);
  CHECK(after.baseDispatches - before.baseDispatches == (format == Format::Base));
  CHECK(after.format3Dispatches - before.format3Dispatches == (format == Format::Ext3));
  CHECK(after.format4Dispatches - before.format4Dispatches == (format == Format::Ext4));
  CHECK(after.unorderedDispatches == before.unorderedDispatches);
  CHECK(after.agentAcquires - before.agentAcquires == 1);
  CHECK(after.agentReleases == before.agentReleases);
  CHECK(after.systemAcquires == before.systemAcquires);
  CHECK(after.systemReleases - before.systemReleases == 1);
  CHECK(after.signals - before.signals == 1);
  CHECK(after.interrupts - before.interrupts == 1);
  CHECK(after.doorbells - before.doorbells == 1);
  CHECK(after.dispatchQueues - before.dispatchQueues == 1);
}

TEST_CASE_METHOD(Rig, "a plain gfx90a takes base packets only", "[gfx90a]") {
  auto* word = shared<uint32_t>();
  Queue queue(gpu());
  queue.submit(dispatch(Format::Base, "store", word, 1));
  queue.submit(dispatch(GENERATE(Format::Ext3, Format::Ext4), "store", word, 2));
  CHECK(queue.awaitError() == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  CHECK(*word == 1);
}

TEST_CASE_METHOD(Rig, "a malformed packet stops its queue", "[any]") {
  constexpr auto kFormat = HSA_STATUS_ERROR_INVALID_PACKET_FORMAT;
  constexpr auto kDimensions = HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
  auto* word = shared<uint32_t>();
  auto* descriptors = shared<uint8_t>(256);
  descriptors[64 + 32] = descriptors[192] = descriptors[192 + 3] = 1;
  alignas(64) const std::array<uint8_t, 512> stack{1};
  const Packet base = dispatch(Format::Base, "store", word, 1);
  const Packet ext3 = dispatch(Format::Ext3, "store", word, 1);
  const Packet ext4 = dispatch(Format::Ext4, "store", word, 1);

  const struct {
    const char* fault;
    Packet packet;
    hsa_status_t status;
  } cases[] = {
      {"zeroed slot", Packet{}, kFormat},
      {"agent dispatch", base.with<uint8_t>(0, 4), kFormat},
      {"reserved header bit", base.with<uint8_t>(1, 0x2B), kFormat},
      {"scope 3", base.with<uint8_t>(1, 0x07), kFormat},
      {"reserved setup bit", base.with<uint16_t>(2, 7), kFormat},
      {"no dimensions", base.with<uint16_t>(2, 0), kDimensions},
      {"empty grid", base.with(12, 0), kDimensions},
      {"unused axis", base.with<uint16_t>(2, 1).with(16, 2), kDimensions},
      {"large workgroup", base.with<uint16_t>(4, 1025), HSA_STATUS_ERROR_INVALID_ARGUMENT},
      {"large LDS", base.with(28, 65537), HSA_STATUS_ERROR_INVALID_ALLOCATION},
      {"too little scratch", dispatch(Format::Base, "useScratch", word, 1).with(24, 4), kFormat},
      {"code on the stack", base.with(32, stack.data()), HSA_STATUS_ERROR_INVALID_CODE_OBJECT},
      {"arguments on the stack", base.with(40, stack.data()), kFormat},
      {"misaligned arguments", base.with(40, descriptors + 8), kFormat},
      {"signal on the stack", base.with(56, stack.data()), kFormat},
      {"reserved barrier field", kBarrierAnd.with(48, 1), kFormat},
      {"unknown condition", kBarrierValue.with(32, 4), kFormat},
      {"unknown format", ext3.with<uint8_t>(2, 5), kFormat},
      {"empty cluster", ext3.with<uint8_t>(20, 0), kDimensions},
      {"large cluster", ext3.with<uint8_t>(20, 17), HSA_STATUS_ERROR_INVALID_ARGUMENT},
      {"grid past 32 bits", ext3.with<uint16_t>(4, 3).with(12, 0x7000'0000), kDimensions},
      {"scratch in format 3", dispatch(Format::Ext3, "useScratch", word, 1), kFormat},
      {"scratch in format 4", dispatch(Format::Ext4, "useScratch", word, 1), kFormat},
      {"dispatch-ahead", ext4.with<uint8_t>(3, 7), kFormat},
      {"null launch descriptor", ext4.with<uint64_t>(48, 0), kFormat},
      {"launch descriptor on the stack", ext4.with(48, stack.data()), kFormat},
      {"launch descriptor of version 0", ext4.with(48, descriptors), kFormat},
      {"misaligned launch descriptor", ext4.with(48, descriptors + 64 + 32), kFormat},
      {"reserved launch descriptor field", ext4.with(48, descriptors + 192), kFormat},
  };
  for (const auto& [fault, packet, status] : cases) {
    CAPTURE(fault);
    Queue queue(gpu());
    queue.submit(packet);
    queue.submit(base);
    CHECK(queue.awaitError() == status);
    CHECK(hsa_queue_load_read_index_scacquire(queue.get()) == 0);
    CHECK(*word == 0);
  }
}

TEST_CASE_METHOD(Rig, "packets wait for their signals", "[any]") {
  const hsa_signal_t first = signal();
  const hsa_signal_t second = signal(0x15);
  const hsa_signal_t done = signal();
  Packet packet;
  int64_t release = 0;  // the value of `second` that lets the packet go
  const auto compare = [&](int condition, int64_t value, int64_t releasedBy) {
    packet =
        kBarrierValue.with(8, second).with(16, value).with<int64_t>(24, 15).with(32, condition);
    release = releasedBy;
  };
  SECTION("barrier-AND") { packet = kBarrierAnd.with(8, signal(0)).with(40, second); }
  SECTION("barrier-OR") { packet = kBarrierOr.with(16, first).with(32, second); }
  SECTION("equal") { compare(0, 6, 0x26); }
  SECTION("not equal") { compare(1, 5, 0x16); }
  SECTION("less") { compare(2, 5, 0x24); }
  SECTION("at least") { compare(3, 6, 0x06); }
  SECTION("reserved fields as AMD's runtime leaves them") {
    compare(0, 6, 6);
    packet = packet.with(4, -1).with(36, -1).with(48, -1);
  }
  SECTION("format 3") {
    packet = dispatch(Format::Ext3, "store", shared<uint32_t>(), 1).with(48, second);
  }
  Queue queue(gpu());
  queue.submit(packet.signalling(done));
  CHECK(staysPending(done));
  hsa_signal_store_screlease(second, release);
  CHECK(completes(done));
}

TEST_CASE_METHOD(Rig, "a blocked queue holds up no other", "[any]") {
  auto* word = shared<uint32_t>();
  const hsa_signal_t stored = signal();
  const hsa_signal_t done = signal(2);
  Queue spinning(gpu());
  Queue waiting(gpu());
  Queue releasing(gpu());
  spinning.submit(dispatch(Format::Ext4, "spinUntil", word, 7).signalling(done));
  waiting.submit(kBarrierAnd.with(8, stored).signalling(done));
  REQUIRE(staysPending(done));
  releasing.submit(dispatch(Format::Ext4, "store", word, 7).signalling(stored));
  CHECK(completes(done));
}

TEST_CASE_METHOD(Rig, "packets run in order around the ring", "[any]") {
  constexpr uint32_t kPackets = 3 * Queue::kSlots;
  auto* words = shared<uint32_t>(kPackets + 1);
  words[0] = 42;
  const hsa_signal_t done = signal();
  Queue queue(gpu());
  for (uint32_t i = 0; i < kPackets; ++i)
    queue.submit(dispatch(Format::Ext4, "copyWord", words, i));
  queue.submit(kBarrierAnd.signalling(done));
  REQUIRE(completes(done));
  CHECK(words[kPackets] == 42);
}

TEST_CASE_METHOD(Rig, "producers may publish and ring out of order", "[any]") {
  const hsa_signal_t done = signal();
  Queue queue(gpu());
  const uint64_t first = queue.reserve();
  const uint64_t second = queue.reserve();
  queue.publish(second, kBarrierAnd.signalling(done));
  queue.ring(second);
  CHECK(staysPending(done));
  queue.publish(first, kBarrierAnd);
  queue.ring(first);
  CHECK(completes(done));
}

TEST_CASE_METHOD(Rig, "a dispatch gets scratch from ROCr", "[any][scratch]") {
  // ROCr lends so much scratch for one dispatch at a time only.
  const int bytes = GENERATE(256, 100'000);
  auto* words = shared<uint32_t>(2);
  const hsa_signal_t done = signal(2);
  Queue queue(gpu());
  queue.submit(dispatch(Format::Base, "useScratch", words, 5).with(24, bytes).signalling(done));
  queue.submit(dispatch(Format::Base, "useScratch", words + 1, 9).with(24, bytes).signalling(done));
  REQUIRE(completes(done));
  CHECK(words[0] == 25);
  CHECK(words[1] == 81);
}

TEST_CASE_METHOD(Rig, "what a process holds is counted up and down", "[any]") {
  const auto firstCopy = [&] {
    auto* vram = allocate<uint32_t>(gpu(), 16);
    const hsa_signal_t done = signal();
    REQUIRE_HSA(
        hsa_amd_memory_async_copy(vram, gpu(), shared<uint32_t>(16), cpu(), 64, 0, nullptr, done));
    REQUIRE(completes(done));
  };
  const auto atStart = counters();
  firstCopy();
  const auto before = counters();
  CHECK(before.liveSdmaQueues > atStart.liveSdmaQueues);
  CHECK(before.sdmaBytes - atStart.sdmaBytes == 64);

  constexpr size_t kBytes = 8 << 20;
  void* onDevice = allocate<char>(gpu(), kBytes);
  void* onHost = allocate<char>(cpu(), kBytes);
  CHECK(counters().liveDeviceBytes - before.liveDeviceBytes == kBytes);
  CHECK(counters().liveHostBytes - before.liveHostBytes == kBytes);
  REQUIRE_HSA(hsa_amd_memory_pool_free(onDevice));
  REQUIRE_HSA(hsa_amd_memory_pool_free(onHost));
  CHECK(counters().liveDeviceBytes == before.liveDeviceBytes);
  CHECK(counters().liveHostBytes == before.liveHostBytes);
  {
    const Queue queue(gpu());
    CHECK(counters().liveAqlQueues == before.liveAqlQueues + 1);
  }
  CHECK(counters().liveAqlQueues == before.liveAqlQueues);
  for (int count = 0; count < 100; ++count) signal();
  CHECK(counters().liveEvents > before.liveEvents + 90);  // ROCr had a few spare.
}

TEST_CASE_METHOD(Rig, "a trap is a queue error", "[any]") {
  Queue queue(gpu());
  queue.submit(dispatch(Format::Base, "trap", nullptr, 0));
  CHECK(queue.awaitError() == HSA_STATUS_ERROR_EXCEPTION);
}

TEST_CASE_METHOD(Rig, "a GPU reaches its peer's memory only when allowed to", "[any]") {
  static std::atomic<uint64_t> faultAddress;
  const auto onFault = [](const hsa_amd_event_t* event, void*) {
    faultAddress = event->memory_fault.virtual_address;
    return HSA_STATUS_SUCCESS;
  };
  REQUIRE_HSA(hsa_amd_register_system_event_handler(onFault, nullptr));
  constexpr size_t kWords = 1 << 20;  // too large to share a block, and so its mappings
  auto* allowed = allocate<uint32_t>(gpu(1), kWords);
  auto* forbidden = allocate<uint32_t>(gpu(1), kWords);
  const hsa_agent_t agent = gpu();
  REQUIRE_HSA(hsa_amd_agents_allow_access(1, &agent, nullptr, allowed));
  Queue queue(gpu());
  queue.submit(dispatch(Format::Base, "store", allowed, 1));
  queue.submit(dispatch(Format::Base, "store", forbidden, 1));
  CHECK(eventually([&] { return faultAddress == reinterpret_cast<uint64_t>(forbidden); }));
  CHECK(*allowed == 1);
  CHECK(*forbidden == 0);
}

TEST_CASE_METHOD(Rig, "the copy engine waits, then copies pinned memory", "[any]") {
  std::vector<uint32_t> source(3 << 20);  // several packets long
  std::iota(source.begin(), source.end(), 0);
  const size_t bytes = source.size() * sizeof(uint32_t);
  void* pinned = nullptr;
  REQUIRE_HSA(hsa_amd_memory_lock(source.data(), bytes, nullptr, 0, &pinned));
  bool hasSvm = false;
  REQUIRE_HSA(hsa_system_get_info(HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED, &hasSvm));
  REQUIRE((pinned == source.data()) == hasSvm);
  auto* vram = allocate<uint32_t>(gpu(), source.size());
  const hsa_signal_t start = signal();
  const hsa_signal_t done = signal();
  const uint64_t before = counters().sdmaCopies;
  REQUIRE_HSA(hsa_amd_memory_async_copy(vram, gpu(), pinned, cpu(), bytes, 1, &start, done));
  CHECK(staysPending(done));
  hsa_signal_store_screlease(start, 0);
  REQUIRE(completes(done));
  CHECK(std::equal(source.begin(), source.end(), vram));
  CHECK(counters().sdmaCopies > before);
  REQUIRE_HSA(hsa_amd_memory_unlock(source.data()));
}

TEST_CASE_METHOD(Rig, "the copy engine copies a box", "[any]") {
  auto* source = shared<uint32_t>(512);  // 8 by 8 by 8
  std::iota(source, source + 512, 1);
  auto* vram = allocate<uint32_t>(gpu(), 64);  // 4 by 4 by 4
  const hsa_pitched_ptr_t from{source, 32, 256};
  const hsa_pitched_ptr_t to{vram, 16, 64};
  const hsa_dim3_t fromOffset{12, 2, 1};
  const hsa_dim3_t toOffset{4, 1, 2};
  const hsa_dim3_t extent{8, 3, 2};
  const hsa_signal_t done = signal();
  REQUIRE_HSA(hsa_amd_memory_async_copy_rect(&to, &toOffset, &from, &fromOffset, &extent, gpu(),
                                             hsaHostToDevice, 0, nullptr, done));
  REQUIRE(completes(done));
  for (int i = 0; i < 64; ++i) {
    const int x = i % 4 - 1;
    const int y = i / 4 % 4 - 1;
    const int z = i / 16 - 2;
    const bool inside = x >= 0 && x < 2 && y >= 0 && z >= 0;
    CHECK(vram[i] == (inside ? source[(z + 1) * 64 + (y + 2) * 8 + x + 3] : 0));
  }
}

TEST_CASE_METHOD(Rig, "virtual memory shows one buffer at two addresses", "[any]") {
  constexpr size_t kBytes = 2 << 20;
  void* reservation = nullptr;
  hsa_amd_vmem_alloc_handle_t buffer;
  REQUIRE_HSA(hsa_amd_vmem_address_reserve(&reservation, 2 * kBytes, 0, 0));
  REQUIRE_HSA(hsa_amd_vmem_handle_create(firstPool(gpu()), kBytes, MEMORY_TYPE_NONE, 0, &buffer));
  auto* forGpu = static_cast<uint32_t*>(reservation);
  uint32_t* forHost = forGpu + kBytes / sizeof(uint32_t);
  for (const auto& [address, agent] : {std::pair(forGpu, gpu()), std::pair(forHost, cpu())}) {
    const hsa_amd_memory_access_desc_t access{HSA_ACCESS_PERMISSION_RW, agent};
    REQUIRE_HSA(hsa_amd_vmem_map(address, kBytes, 0, buffer, 0));
    REQUIRE_HSA(hsa_amd_vmem_set_access(address, kBytes, &access, 1));
  }
  const hsa_signal_t done = signal();
  Queue queue(gpu());
  queue.submit(dispatch(Format::Base, "store", forGpu + 3, 9).signalling(done));
  REQUIRE(completes(done));
  CHECK(forHost[3] == 9);
  REQUIRE_HSA(hsa_amd_vmem_unmap(forGpu, kBytes));
  REQUIRE_HSA(hsa_amd_vmem_unmap(forHost, kBytes));
  REQUIRE_HSA(hsa_amd_vmem_handle_release(buffer));
  REQUIRE_HSA(hsa_amd_vmem_address_free(reservation, 2 * kBytes));
}

TEST_CASE_METHOD(Rig, "only the kernels that are asked for run", "[skip-shaders]") {
  auto* words = shared<uint32_t>(2);
  const hsa_signal_t done = signal();
  Queue queue(gpu());
  queue.submit(dispatch(Format::Ext4, "store", words, 5));
  queue.submit(dispatch(Format::Ext4, "copyWord", words, 0).signalling(done));
  REQUIRE(completes(done));
  CHECK(words[0] == 5);
  CHECK(words[1] == 0);
}

TEST_CASE_METHOD(Rig, "a missing dependency shows in the data", "[seed]") {
  const bool ordered = GENERATE(false, true);
  auto* words = shared<uint32_t>(2);
  const Packet write = dispatch(Format::Ext4, "store", words, 1);
  const Packet read = dispatch(Format::Ext4, "copyWord", words, 0);
  Queue producer(gpu());
  Queue consumer(gpu());
  int staleReads = 0;
  for (int round = 0; round < 100; ++round) {
    words[0] = 0;
    const hsa_signal_t written = signal();
    const hsa_signal_t done = signal();
    producer.submit(write.signalling(written));
    if (ordered) consumer.submit(kBarrierAnd.with(8, written));
    consumer.submit(read.signalling(done));
    REQUIRE((completes(written) && completes(done)));
    staleReads += words[1] == 0;
  }
  CHECK((staleReads == 0) == ordered);
}

}  // namespace
}  // namespace rig
