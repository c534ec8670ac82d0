#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdlib>
#include <string>
#include <vector>

#include "aql/kernarg_slabs.hpp"
#include "aql/ring.hpp"
#include "aql/signal.hpp"
#include "device/quirks.hpp"
#include "graph/exec/batch_writer.hpp"

using namespace hipshot;
using namespace hipshot::aql;

namespace {

// The bytes in order of address, eight to a group.
std::string hexOf(const Packet& packet) {
  std::string text;
  for (size_t i = 0; i < sizeof packet; ++i) {
    const auto byte = reinterpret_cast<const uint8_t*>(&packet)[i];
    if (i != 0 && i % 8 == 0) text += ' ';
    text += "0123456789abcdef"[byte >> 4];
    text += "0123456789abcdef"[byte & 15];
  }
  return text;
}

const auto* const kDescriptor = reinterpret_cast<const LaunchDescriptor*>(0x7700'0000'00c0);

Dispatch sampleDispatch() {
  return {.geometry = {.blocks = {0x010203, 0x0405, 0x0607}, .blockSize = {0x20, 4, 2}},
          .groupBytes = 0x1234,
          .kernelDescriptor = 0x1100'0000'0040,
          .kernargs = reinterpret_cast<const void*>(0x2200'0000'0080),
          .fences = {Scope::Agent, Scope::Agent}};
}

Packet encode(DispatchFormat format, const Dispatch& dispatch) {
  return DispatchEncoder(format, kDescriptor).encode(dispatch);
}

// A queue with no GPU behind it. The test plays the command processor.
class SoftQueue {
 public:
  static constexpr uint32_t kSlots = 64;

  explicit SoftQueue(uint64_t firstIndex) {
    check(hsa_init(), "start ROCr");
    std::vector<hsa_agent_t> agents;
    check(hsa_iterate_agents(appendTo<decltype(agents)>, &agents), "list agents");
    std::vector<hsa_region_t> regions;
    check(hsa_agent_iterate_regions(agents.at(0), appendTo<decltype(regions)>, &regions),
          "list regions");
    check(hsa_signal_create(-1, 0, nullptr, &doorbell_), "create a doorbell");
    check(hsa_soft_queue_create(regions.at(0), kSlots, HSA_QUEUE_TYPE_MULTI,
                                HSA_QUEUE_FEATURE_KERNEL_DISPATCH, doorbell_, &queue),
          "create a queue");
    for (uint32_t i = 0; i < kSlots; ++i) slot(i).words[0] = uint64_t(PacketType::Invalid);
    hsa_queue_store_write_index_relaxed(queue, firstIndex);
    hsa_queue_store_read_index_relaxed(queue, firstIndex);
  }
  SoftQueue(const SoftQueue&) = delete;
  ~SoftQueue() {
    hsa_queue_destroy(queue);
    hsa_signal_destroy(doorbell_);
  }

  Packet& slot(uint64_t index) const {
    return static_cast<Packet*>(queue->base_address)[index % kSlots];
  }
  int64_t doorbell() const { return hsa_signal_load_relaxed(doorbell_); }

  Packet consume() const {
    const uint64_t index = hsa_queue_load_read_index_relaxed(queue);
    const Packet packet = slot(index);
    slot(index).words.fill(~uint64_t{0});
    slot(index).words[0] = uint64_t(PacketType::Invalid);
    hsa_queue_store_read_index_screlease(queue, index + 1);
    return packet;
  }

  hsa_queue_t* queue = nullptr;

 private:
  hsa_signal_t doorbell_{};
};

std::vector<Packet> numberedPackets(size_t count) {
  std::vector<Packet> packets;
  for (size_t i = 0; i < count; ++i) {
    Dispatch dispatch = sampleDispatch();
    dispatch.groupBytes = i;
    packets.push_back(encode(DispatchFormat::Ext4, dispatch));
  }
  return packets;
}

}  // namespace

TEST_CASE("one dispatch in each of the three formats") {
  CHECK(hexOf(encode(DispatchFormat::Base, sampleDispatch())) ==
        "020b030020000400 0200000060402000 141000000e0c0000 0000000034120000 "
        "4000000000110000 8000000000220000 0000000000000000 0000000000000000");
  CHECK(hexOf(encode(DispatchFormat::Ext3, sampleDispatch())) ==
        "000b030320000400 0200000003020100 0504070601010100 0000000034120000 "
        "4000000000110000 8000000000220000 0000000000000000 0000000000000000");
  CHECK(hexOf(encode(DispatchFormat::Ext4, sampleDispatch())) ==
        "000b040320000400 0200000003020100 0504070601010100 0000000034120000 "
        "4000000000110000 8000000000220000 c000000000770000 0000000000000000");
}

TEST_CASE("what the ext formats cannot express goes in a base packet") {
  const auto format = GENERATE(DispatchFormat::Ext3, DispatchFormat::Ext4);
  Dispatch dispatch = sampleDispatch();
  dispatch.geometry.blocks[1] = dispatch.geometry.blocks[2] = 65535;
  REQUIRE(encode(format, dispatch).type() == PacketType::Vendor);

  SECTION("scratch") { dispatch.privateBytes = 16; }
  SECTION("a partial workgroup") { dispatch.geometry.remainder[2] = 1; }
  SECTION("many workgroups in y") { ++dispatch.geometry.blocks[1]; }
  SECTION("many workgroups in z") { ++dispatch.geometry.blocks[2]; }
  const Packet packet = encode(format, dispatch);
  CHECK(packet.type() == PacketType::Dispatch);
  CHECK(packet.words == encode(DispatchFormat::Base, dispatch).words);
  CHECK(packet.words[2] >> 32 == dispatch.geometry.workItems(2));
}

TEST_CASE("a barrier's bytes, and widening its fences") {
  Packet packet = barrier({.acquire = Scope::Agent}, {0x3300'0000'0040});
  packet.setCompletion({0x4400'0000'0080});
  packet.widen({.release = Scope::System});
  CHECK(hexOf(packet) ==
        "0313000000000000 4000000000330000 0000000000000000 0000000000000000 "
        "0000000000000000 0000000000000000 0000000000000000 8000000000440000");
}

TEST_CASE("the dispatch format and the fence follow the ISA") {
  using device::Isa;
  const auto isa = [](const std::string& target) {
    return Isa::parse("amdgcn-amd-amdhsa--" + target);
  };
  const Isa mi200 = isa("gfx90a:sramecc+:xnack-");
  CHECK(std::tie(mi200.processor, mi200.major, mi200.minor, mi200.stepping) ==
        std::tuple(std::string("gfx90a"), 9, 0, 10));

  CHECK(device::defaultDispatchFormat(mi200, false) == DispatchFormat::Base);
  CHECK(device::defaultDispatchFormat(isa("gfx1201"), false) == DispatchFormat::Base);
  CHECK(device::defaultDispatchFormat(isa("gfx1250"), false) == DispatchFormat::Ext3);
  CHECK(device::defaultDispatchFormat(isa("gfx1250"), true) == DispatchFormat::Ext4);

  CHECK(device::acquireBetweenKernels(mi200) == Scope::Agent);
  CHECK(device::acquireBetweenKernels(isa("gfx1100")) == Scope::Agent);
  CHECK(device::acquireBetweenKernels(isa("gfx1201")) == Scope::System);
  CHECK(device::acquireBetweenKernels(isa("gfx1310")) == Scope::System);

  CHECK(device::kernargMemoryFlags(isa("gfx1201")) == 0);
  CHECK(device::kernargMemoryFlags(isa("gfx1250")) == HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG);
}

TEST_CASE("batches arrive whole and patched wherever the ring wraps") {
  constexpr size_t kCount = 9;
  const uint64_t first = (uint64_t{1} << 32) - GENERATE(0, 1, 4, 8, 9, 20);
  const SoftQueue gpu(first);
  Ring ring(gpu.queue);
  const std::vector<Packet> packets = numberedPackets(kCount);

  REQUIRE(ring.hasRoom(kCount));
  ring.reserve(kCount);
  const Ring::Appended copied = ring.append(std::span(packets).first(4));
  ring.append(std::span(packets).subspan(4));
  for (uint32_t i = 0; i < kCount; ++i) {
    copied.set(i * Packet::kWords + Packet::kCompletionWord, 100 + i);
  }
  // All is copied by now, and the GPU cannot yet start on any of it.
  CHECK(gpu.slot(first).type() == PacketType::Invalid);
  CHECK(gpu.slot(first + kCount - 1).type() == PacketType::Vendor);
  CHECK(gpu.doorbell() == -1);
  CHECK(hsa_queue_load_write_index_relaxed(gpu.queue) == first);
  ring.commit();

  CHECK(gpu.doorbell() == int64_t(first + kCount - 1));
  CHECK(hsa_queue_load_write_index_relaxed(gpu.queue) == first + kCount);
  for (size_t i = 0; i < kCount; ++i) {
    Packet expected = packets[i];
    expected.setCompletion({100 + i});
    CHECK(gpu.consume().words == expected.words);
  }
  CHECK(gpu.slot(first + kCount).type() == PacketType::Invalid);
}

TEST_CASE("a full ring has room again only as the GPU takes packets") {
  const SoftQueue gpu(7);
  Ring ring(gpu.queue);
  const std::vector<Packet> packets = numberedPackets(SoftQueue::kSlots - 1);
  CHECK(ring.isEmpty());
  CHECK_FALSE(ring.hasRoom(SoftQueue::kSlots));
  REQUIRE(ring.hasRoom(packets.size()));
  ring.reserve(packets.size());
  ring.append(packets);
  ring.commit();
  CHECK_FALSE(ring.hasRoom(1));

  for (size_t lap = 0; lap < 3 * packets.size(); ++lap) {
    const Packet& expected = packets[lap % packets.size()];
    REQUIRE(gpu.consume().words == expected.words);
    REQUIRE_FALSE(ring.hasRoom(2));
    REQUIRE(ring.hasRoom(1));
    ring.publish({&expected, 1});
  }
  CHECK_FALSE(ring.isEmpty());
}

TEST_CASE("signals and fences ride on packets that are needed anyway") {
  const Ref<Batch> batch = Batch::create(8, 16);
  CHECK(reinterpret_cast<uintptr_t>(batch->packets().data()) % 64 == 0);
  graph::BatchWriter writer(*batch);
  const Packet kernel = encode(DispatchFormat::Ext4, sampleDispatch());

  SECTION("on a dispatch") {
    writer.acquire(graph::SystemAcquire::Always);
    writer.dispatch(kernel);
    writer.complete(5, Scope::System);
    writer.finish();
    REQUIRE(batch->packets().size() == 1);
    CHECK(batch->packets()[0].fences() == Fences{Scope::System, Scope::System});
    REQUIRE(batch->patches().size() == 1);
    CHECK(batch->patches()[0].word == Packet::kCompletionWord);
  }
  SECTION("on the last of the barriers that six waits take") {
    writer.waitFor(std::vector<uint32_t>{2, 3, 4, 5, 6, 7});
    writer.acquire(graph::SystemAcquire::Always);
    writer.complete(8, Scope::None);
    writer.finish();
    REQUIRE(batch->packets().size() == 2);
    CHECK(batch->packets()[0].fences() == Fences{});
    CHECK(batch->packets()[1].fences() == Fences{.acquire = Scope::System});
    CHECK(batch->patches()[5].word == Packet::kWords + Packet::kFirstDependencyWord);
  }
  SECTION("but a second signal takes a barrier") {
    writer.dispatch(kernel);
    writer.complete(2, Scope::None);
    writer.complete(3, Scope::None);
    REQUIRE(batch->packets().size() == 2);
    CHECK(batch->packets()[1].type() == PacketType::BarrierAnd);
  }
  SECTION("an acquire at the entry is left to the launch") {
    writer.acquire(graph::SystemAcquire::AtEntry);
    writer.dispatch(kernel);
    CHECK(batch->packets()[0].fences() == kernel.fences());
    CHECK(batch->patchedPackets([](uint32_t) { return 0; })[0].fences().acquire == Scope::System);
  }
  SECTION("a dispatch beside another has no barrier bit and no acquire, unless it has a signal") {
    for (int i = 0; i < 3; ++i) writer.dispatch(kernel);
    writer.complete(2, Scope::None);
    writer.endOverlap();
    writer.dispatch(kernel);
    const std::span packets = batch->packets();
    CHECK(packets[0].words == kernel.words);
    CHECK_FALSE(packets[1].hasBarrierBit());
    CHECK(packets[1].fences() == Fences{Scope::None, kernel.fences().release});
    CHECK(packets[2].hasBarrierBit());
    CHECK(packets[3].words == kernel.words);
  }
  SECTION("and so does an acquire that no dispatch is left to carry") {
    writer.acquire(graph::SystemAcquire::Always);
    writer.finish();
    REQUIRE(batch->packets().size() == 1);
    CHECK(batch->packets()[0].fences().acquire == Scope::System);
  }
}

TEST_CASE("argument blocks are aligned and apart, and their slabs go back") {
  size_t liveSlabs = 0;
  const auto allocate = [&](size_t bytes) {
    ++liveSlabs;
    return std::aligned_alloc(4096, (bytes + 4095) / 4096 * 4096);
  };
  const auto release = [&](void* memory) {
    --liveSlabs;
    std::free(memory);
  };
  {
    KernargSlabs slabs({allocate, release});
    KernargSlabs::Access access(slabs);
    const size_t bytes = GENERATE(1, 320, 4096, 70'000);
    const size_t count = size_t{64} * 1024 * 1024 / std::max<size_t>(bytes, 256);
    std::vector<KernargSlabs::Block> blocks(count);
    for (auto& block : blocks) block = access.allocate(bytes);
    const size_t peak = liveSlabs;

    for (size_t i = 0; i < count; i += 2) access.free(blocks[i]);
    for (size_t i = 0; i < count; i += 2) blocks[i] = access.allocate(bytes);
    CHECK(liveSlabs == peak);

    std::ranges::sort(blocks, {}, &KernargSlabs::Block::address);
    CHECK(std::ranges::adjacent_find(blocks, [&](const auto& low, const auto& high) {
            return low.address() + bytes > high.address();
          }) == blocks.end());
    CHECK(std::ranges::all_of(blocks, [&](const auto& block) {
      return reinterpret_cast<uintptr_t>(block.address()) % (bytes == 4096 ? 4096 : 64) == 0;
    }));
    for (const auto& block : blocks) access.free(block);
    CHECK(liveSlabs <= 256);
  }
  CHECK(liveSlabs == 0);
}
