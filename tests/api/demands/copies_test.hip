// Which copies go to the copy engines, and what the others take.

#include <hsa/hsa.h>

#include <array>
#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <optional>
#include <thread>

#include "demands.hpp"

using namespace test;

namespace {

using Bytes = std::vector<unsigned char>;

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;
constexpr size_t kMostForKernelWithHost = 16 * kKiB;
constexpr size_t kMostForKernelWithPeer = kMiB;

bool hasEngines() { return settingOf("HSA_ENABLE_SDMA") != "0"; }

Bytes pattern(size_t bytes, unsigned seed) {
  Bytes result(bytes);
  // The period is prime, so that a piece in the wrong place shows.
  const size_t period = std::min<size_t>(bytes, 4099);
  for (size_t i = 0; i < period; ++i) result[i] = (i * 7 + i / 256 + seed) % 255 + 1;
  for (size_t start = period; start < bytes; start += period) {
    std::copy_n(result.data(), std::min(period, bytes - start), result.data() + start);
  }
  return result;
}

enum class Place : uint8_t { Host, Gpu, Peer };

class Buffer {
 public:
  Buffer(Place place, const Bytes& content) : bytes_(content.size()) {
    if (place == Place::Host) {
      REQUIRE_OK(hipHostMalloc(memory_.out(), bytes_, hipHostMallocDefault));
    } else {
      REQUIRE_OK(hipSetDevice(place == Place::Peer ? 1 : 0));
      REQUIRE_OK(hipMalloc(memory_.out(), bytes_));
      REQUIRE_OK(hipSetDevice(0));
    }
    REQUIRE_OK(hipMemcpy(memory_, content.data(), bytes_, hipMemcpyDefault));
    REQUIRE_OK(hipStreamSynchronize(nullptr));
  }

  unsigned char* data() const { return static_cast<unsigned char*>(memory_.get()); }

  bool holds(const Bytes& content) const {
    Bytes found(bytes_);
    REQUIRE_OK(hipMemcpy(found.data(), memory_, bytes_, hipMemcpyDefault));
    return found == content;
  }

 private:
  size_t bytes_;
  Owned<void*, hipFree> memory_;
};

class PeerAccess {
 public:
  PeerAccess() { REQUIRE_OK(hipDeviceEnablePeerAccess(1, 0)); }
  ~PeerAccess() { CHECK(hipDeviceDisablePeerAccess(1) == hipSuccess); }
};

bool finishesSoon(hipStream_t stream) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (hipStreamQuery(stream) == hipErrorNotReady) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

struct Copy {
  const char* name;
  Place to;
  Place from;
  size_t bytes;
  bool suitsEngine;
  hipMemcpyKind kind = hipMemcpyDefault;
};

constexpr unsigned kRounds = 3;

// Makes the copy in each round of one stream, and checks its data.
HipshotEmulatorCounters countRounds(const Copy& copy, bool asNode) {
  const PeerAccess access;
  const Bytes content = pattern(copy.bytes, 1);
  const Buffer from(copy.from, content);
  const Buffer to(copy.to, Bytes(copy.bytes));
  const Stream stream = makeStream();
  const Graph graph = makeGraph();
  hipGraphNode_t node = nullptr;
  if (asNode) {
    REQUIRE_OK(hipGraphAddMemcpyNode1D(&node, graph, nullptr, 0, to.data(), from.data(), copy.bytes,
                                       copy.kind));
  }
  const Exec exec = instantiate(graph);
  const HipshotEmulatorCounters counts = countDuring([&] {
    for (unsigned round = 0; round < kRounds; ++round) {
      REQUIRE_OK(asNode ? hipGraphLaunch(exec, stream)
                        : hipMemcpyAsync(to.data(), from.data(), copy.bytes, copy.kind, stream));
    }
    REQUIRE_OK(hipStreamSynchronize(stream));
  });
  CHECK(to.holds(content));
  return counts;
}

}  // namespace

TEST_CASE("copies of megabytes across a link go to the engines", "[stock]") {
  const Copy copy = GENERATE(Copy{"upload of 2 MiB", Place::Gpu, Place::Host, 2 * kMiB, true},
                             Copy{"download of 2 MiB", Place::Host, Place::Gpu, 2 * kMiB, true},
                             Copy{"2 MiB to a peer", Place::Peer, Place::Gpu, 2 * kMiB, true});
  CAPTURE(copy.name);
  const HipshotEmulatorCounters counts = countRounds(copy, /*asNode=*/false);
  printDemands(copy.name, counts, kRounds);
  CHECK(counts.sdmaBytes == kRounds * copy.bytes);
  CHECK(dispatchesOf(counts) == 0);
}

TEST_CASE("a copy goes to an engine past its threshold, and to a kernel up to it", "[engines]") {
  skipOnStock(kOwnDemands);
  using enum Place;
  const Copy copy = GENERATE(values<Copy>({
      {"small upload", Gpu, Host, kMostForKernelWithHost, false},
      {"large upload", Gpu, Host, kMostForKernelWithHost + 1, true},
      {"small download", Host, Gpu, kMostForKernelWithHost, false},
      {"large download", Host, Gpu, kMostForKernelWithHost + 1, true},
      {"small to a peer", Peer, Gpu, kMostForKernelWithPeer, false},
      {"large to a peer", Peer, Gpu, kMostForKernelWithPeer + 1, true},
      {"large from a peer", Gpu, Peer, kMostForKernelWithPeer + 1, true},
      {"within a GPU", Gpu, Gpu, kMostForKernelWithPeer + 1, false},
      {"without compute units", Gpu, Gpu, 100, true, hipMemcpyDeviceToDeviceNoCU},
  }));
  const bool asNode = GENERATE(false, true);
  CAPTURE(copy.name, asNode);
  const HipshotEmulatorCounters counts = countRounds(copy, asNode);
  const bool isByEngine = copy.suitsEngine && hasEngines();
  CHECK(counts.sdmaBytes == (isByEngine ? kRounds * copy.bytes : 0));
  CHECK(dispatchesOf(counts) == (isByEngine ? 0 : kRounds));
}

TEST_CASE("a copy node feeds a host node, through edits across the threshold", "[engines]") {
  skipOnStock(kOwnDemands);
  constexpr size_t kLarge = 4 * kMostForKernelWithHost;
  constexpr size_t kSmall = kMostForKernelWithHost;
  const Buffer onGpu(Place::Gpu, Bytes(kLarge));
  const Buffer onHost(Place::Host, Bytes(kLarge));
  struct Reader {
    const unsigned char* source;
    Bytes seen;
  } reader = {onHost.data()};

  const Graph graph = makeGraph();
  hipMemsetParams fill = {.dst = onGpu.data(), .elementSize = 1, .height = 1, .width = kLarge};
  const hipHostNodeParams read = {[](void* data) {
                                    auto* self = static_cast<Reader*>(data);
                                    self->seen.assign(self->source, self->source + kLarge);
                                  },
                                  &reader};
  hipGraphNode_t filler = nullptr;
  hipGraphNode_t copier = nullptr;
  hipGraphNode_t last = nullptr;
  REQUIRE_OK(hipGraphAddMemsetNode(&filler, graph, nullptr, 0, &fill));
  REQUIRE_OK(hipGraphAddMemcpyNode1D(&copier, graph, &filler, 1, onHost.data(), onGpu.data(),
                                     kLarge, hipMemcpyDeviceToHost));
  REQUIRE_OK(hipGraphAddHostNode(&last, graph, &copier, 1, &read));
  const Exec exec = instantiate(graph);

  Bytes expected(kLarge);
  for (const auto& [bytes, isEnabled] : std::initializer_list<std::pair<size_t, bool>>{
           {kLarge, true},
           {kSmall, true},
           {kLarge, true},
           {kLarge, false},
           {kSmall, false},
           {kSmall, true},
           {kLarge, false},
           {kLarge, true},
       }) {
    ++fill.value;
    CAPTURE(fill.value);
    REQUIRE_OK(hipGraphExecMemsetNodeSetParams(exec, filler, &fill));
    REQUIRE_OK(hipGraphExecMemcpyNodeSetParams1D(exec, copier, onHost.data(), onGpu.data(), bytes,
                                                 hipMemcpyDeviceToHost));
    REQUIRE_OK(hipGraphNodeSetEnabled(exec, copier, isEnabled ? 1 : 0));
    const HipshotEmulatorCounters counts = countDuring([&] { launchAndWait(exec); });
    if (isEnabled) std::fill_n(expected.begin(), bytes, fill.value);
    CHECK((reader.seen == expected));
    CHECK(counts.sdmaBytes == (isEnabled && bytes == kLarge && hasEngines() ? kLarge : 0));
  }
}

TEST_CASE("copies that wait behind kernels do not hold up another stream's", "[engines]") {
  skipOnStock(kOwnDemands);
  constexpr size_t kBytes = 4 * kMostForKernelWithHost;
  const bool isUpload = GENERATE(false, true);
  const size_t held = GENERATE(1, 3);
  CAPTURE(isUpload, held);
  const Bytes content = pattern(kBytes, 2);
  const Buffer from(isUpload ? Place::Host : Place::Gpu, content);
  std::vector<Buffer> targets;
  std::vector<Stream> streams;
  for (size_t i = 0; i <= held; ++i) {
    targets.emplace_back(isUpload ? Place::Gpu : Place::Host, Bytes(kBytes));
    streams.push_back(makeStream());
  }
  std::array<std::optional<Gate>, 3> gates;
  for (size_t i = 0; i <= held; ++i) {
    if (i < held) gates.at(i).emplace(streams[i]);
    REQUIRE_OK(
        hipMemcpyAsync(targets[i].data(), from.data(), kBytes, hipMemcpyDefault, streams[i]));
  }
  CHECK(finishesSoon(streams.back()));
  CHECK(hipStreamQuery(streams.front()) == hipErrorNotReady);
  for (std::optional<Gate>& gate : gates) {
    if (gate) gate->open();
  }
  REQUIRE_OK(hipDeviceSynchronize());
  for (const Buffer& target : targets) CHECK(target.holds(content));
}

TEST_CASE("a copy kernel that crosses a link takes few workgroups") {
  skipOnStock(kOwnDemands);
  // The gaps between its rows keep it from the engines.
  constexpr size_t kWidth = 16 * kKiB;
  constexpr size_t kRows = 64;
  const Buffer from(Place::Host, Bytes(2 * kWidth * kRows, 7));
  const Buffer to(Place::Gpu, Bytes(kWidth * kRows));
  const HostArray<const void*> reported;
  const Stream stream = makeStream();
  reportQueue<<<1, 1, 0, stream>>>(reported.data());
  REQUIRE_OK(hipStreamSynchronize(stream));
  const auto* queue = static_cast<const hsa_queue_t*>(*reported.data());

  // The gate keeps the packet in its slot.
  Gate gate(stream);
  REQUIRE_OK(hipMemcpy2DAsync(to.data(), kWidth, from.data(), 2 * kWidth, kWidth, kRows,
                              hipMemcpyHostToDevice, stream));
  const auto* ring = static_cast<const hsa_kernel_dispatch_packet_t*>(queue->base_address);
  const hsa_kernel_dispatch_packet_t packet =
      ring[(hsa_queue_load_write_index_scacquire(queue) - 1) % queue->size];
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  REQUIRE((packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH);
  const unsigned workgroups = (packet.grid_size_x / packet.workgroup_size_x) *
                              (packet.grid_size_y / packet.workgroup_size_y) * packet.grid_size_z;
  CHECK(workgroups > 1);
  CHECK(workgroups <= 32);
  CHECK(to.holds(Bytes(kWidth * kRows, 7)));
}

TEST_CASE("a pageable upload is staged and returns, up to the size that is pinned", "[pinning]") {
  skipOnStock(kOwnDemands);
  const size_t threshold = settingOf("GPU_PINNED_MIN_XFER_SIZE") == "4" ? 4 * kMiB : kMiB;
  const size_t bytes = threshold + GENERATE(0, 1);
  int isApu = 0;
  REQUIRE_OK(hipDeviceGetAttribute(&isApu, hipDeviceAttributeIntegrated, 0));
  const bool isStaged = bytes == threshold || isApu != 0;
  CAPTURE(bytes);
  const Buffer to(Place::Gpu, Bytes(bytes));
  const Stream stream = makeStream();
  const auto upload = [&](unsigned seed) {
    Bytes content = pattern(bytes, seed);
    REQUIRE_OK(hipMemcpyAsync(to.data(), content.data(), bytes, hipMemcpyHostToDevice, stream));
    std::ranges::fill(content, 0);
  };
  upload(3);  // It makes the staging buffers.
  REQUIRE_OK(hipStreamSynchronize(stream));

  std::optional<Gate> gate;
  if (isStaged) gate.emplace(stream);
  const HipshotEmulatorCounters counts = countDuring([&] { upload(4); });
  if (gate) {
    CHECK(counts.sdmaBytes == 0);
    gate->open();
  } else {
    CHECK(counts.allocations + counts.mappings > 0);
  }
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(to.holds(pattern(bytes, 4)));
}
