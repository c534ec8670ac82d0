// graph-floor: the least that a launch can cost the host. It copies ready packets into one ROCr
// queue and rings once, in the same bursts as graph-measure.
//
//   graph-floor PACKETS NODES BUDGET_US
//
// The packets are barriers that wait for nothing: they cost the host what dispatches would, and
// need no code.

#include <hsa/hsa.h>
#include <immintrin.h>

#include <atomic>
#include <cstring>
#include <span>
#include <stdexcept>
#include <thread>

#include "affinity.hpp"
#include "reading.hpp"
#include "timing.hpp"

namespace hipshot::perf {
namespace {

struct alignas(64) Packet : hsa_barrier_and_packet_t {};
static_assert(sizeof(Packet) == 64);

constexpr std::uint32_t kRingPackets = 16384;

void check(hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS || status == HSA_STATUS_INFO_BREAK) return;
  const char* message = "ROCr failed";
  hsa_status_string(status, &message);
  throw std::runtime_error(message);
}

hsa_queue_t* makeQueue() {
  check(hsa_init());
  hsa_agent_t gpu{};
  const auto keepGpu = [](hsa_agent_t agent, void* found) {
    hsa_device_type_t type{};
    hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
    *static_cast<hsa_agent_t*>(found) = agent;
    return HSA_STATUS_INFO_BREAK;
  };
  check(hsa_iterate_agents(keepGpu, &gpu));
  hsa_queue_t* queue = nullptr;
  check(hsa_queue_create(gpu, kRingPackets, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX,
                         UINT32_MAX, &queue));
  return queue;
}

// The caller has made sure of the room. The first header goes last, since it starts the GPU.
void publish(hsa_queue_t* queue, std::span<const Packet> packets) {
  const std::uint64_t index = hsa_queue_add_write_index_relaxed(queue, packets.size());
  auto* ring = static_cast<Packet*>(queue->base_address);
  Packet* first = ring + index % kRingPackets;
  const size_t beforeEnd = std::min<size_t>(packets.size(), ring + kRingPackets - first);

  constexpr size_t kHeaderBytes = sizeof(std::uint32_t);
  std::memcpy(reinterpret_cast<char*>(first) + kHeaderBytes,
              reinterpret_cast<const char*>(packets.data()) + kHeaderBytes,
              beforeEnd * sizeof(Packet) - kHeaderBytes);
  std::ranges::copy(packets.subspan(beforeEnd), ring);
  _mm_sfence();
  std::atomic_ref(*reinterpret_cast<std::uint32_t*>(first))
      .store(packets.front().header, std::memory_order_release);
  hsa_signal_store_screlease(queue->doorbell_signal,
                             static_cast<hsa_signal_value_t>(index + packets.size() - 1));
}

// For more packets than fit at once.
void publishInPieces(hsa_queue_t* queue, std::span<const Packet> packets) {
  while (!packets.empty()) {
    const size_t piece = std::min<size_t>(packets.size(), kRingPackets / 4);
    while (hsa_queue_load_write_index_relaxed(queue) + piece >=
           hsa_queue_load_read_index_scacquire(queue) + kRingPackets) {
      std::this_thread::yield();
    }
    publish(queue, packets.first(piece));
    packets = packets.subspan(piece);
  }
}

double measure(size_t count, size_t nodes, Microseconds budget) {
  hsa_queue_t* queue = makeQueue();
  Packet packet{};
  packet.header =
      HSA_PACKET_TYPE_BARRIER_AND << HSA_PACKET_HEADER_TYPE | 1 << HSA_PACKET_HEADER_BARRIER;
  const std::vector<Packet> packets(count, packet);
  check(hsa_signal_create(1, 0, nullptr, &packet.completion_signal));
  const auto finish = [&] {
    hsa_signal_store_relaxed(packet.completion_signal, 1);
    publishInPieces(queue, {&packet, 1});
    while (hsa_signal_load_scacquire(packet.completion_signal) != 0) std::this_thread::yield();
  };

  finish();
  separateFromEmulator();

  const size_t length = burstLength(nodes);
  const bool fits = count * length < kRingPackets - kRingPackets / 4;
  const double time = medianWithin(budget, [&] {
    const double burst = timeOf([&] {
      for (size_t launch = 0; launch < length; ++launch) {
        fits ? publish(queue, packets) : publishInPieces(queue, packets);
      }
      if (nodes > kPacketsThatFit) finish();
    });
    finish();
    return burst;
  });
  return time / static_cast<double>(length);
}

}  // namespace
}  // namespace hipshot::perf

int main(int argc, char** argv) try {
  using namespace hipshot::perf;
  if (argc != 4 || std::stoul(argv[1]) == 0 || std::stoul(argv[2]) == 0) {
    throw std::invalid_argument("usage: graph-floor PACKETS NODES BUDGET_US");
  }
  report({measure(std::stoul(argv[1]), std::stoul(argv[2]), Microseconds(std::stod(argv[3])))});
  std::_Exit(EXIT_SUCCESS);
} catch (const std::exception& error) {
  hipshot::perf::refuse(error.what());
}
