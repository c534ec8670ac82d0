#include "channel/cooperative.hpp"

#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "base/utility.hpp"
#include "device/quirks.hpp"
#include "stream/stream.hpp"
#include "work/lowering.hpp"

namespace hipshot::channel {
namespace {

using device::DeviceSet;

struct Turns {
  std::mutex mutex;
  std::array<Ref<Marker>, device::Device::kMaxDevices> lastEnd;
};

// A GPU's queue of type HSA_QUEUE_TYPE_COOPERATIVE. Its grids run one after another.
//
// Deadlock: a grid is published only after the packet that it waits for, as in any other ring.
class CooperativeQueue {
 public:
  explicit CooperativeQueue(device::Device& device)
      : device_(device),
        queue_(device::QueuePool::of(device, device::QueuePool::Kind::Cooperative).join()),
        owner_(device) {}

  // The grid starts after `start`, which is null or awaitable. Returns its end, or null if the ring
  // is full.
  Ref<Marker> tryLaunch(const work::KernelLaunch& launch, const Ref<Marker>& start) {
    const aql::Geometry& shape = launch.geometry;
    const uint32_t otherWorkgroups = shape.blocks[0] * shape.blocks[1] * shape.blocks[2] - 1;
    const work::Operation arming =
        work::KernelLaunch{.kernel = &work::gridBarrierArmingKernel(device_),
                           .arguments = as_bytes(std::span(&otherWorkgroups, 1))};

    const std::scoped_lock lock(mutex_);
    retireFinished();
    if (!queue_.ring.hasRoom(kMostPackets)) return nullptr;
    Grid grid(device_, start);
    std::array<aql::Packet, kMostPackets> packets{};
    size_t count = 0;
    if (start) packets[count++] = aql::barrier({}, start->signal());
    if (device::gridBarrierNeedsWaveSyncUnit(device_.isa)) {
      packets[count++] = lower(arming, grid.armingArguments);
    }
    aql::Packet& kernel = packets[count++] = lower(launch, grid.arguments);
    device_.flushGraphKernargs();
    grid.end = makeRef<Marker>(owner_);
    kernel.setCompletion(grid.end->signal());

    const Ref<Marker>& end = running_.emplace_back(std::move(grid)).end;
    publish(std::span(packets).first(count));
    end->markPublished();
    return end;
  }

 private:
  static constexpr size_t kMostPackets = 3;

  // What a grid's packets refer to.
  struct Grid {
    Grid(device::Device& device, Ref<Marker> start) : device(device), start(std::move(start)) {}
    Grid(Grid&& other) noexcept
        : device(other.device),
          start(std::move(other.start)),
          end(std::move(other.end)),
          armingArguments(std::exchange(other.armingArguments, {})),
          arguments(std::exchange(other.arguments, {})) {}
    ~Grid() {
      aql::KernargSlabs::Access slabs(device.graphKernargs);
      slabs.free(armingArguments);
      slabs.free(arguments);
    }

    device::Device& device;
    Ref<Marker> start;
    Ref<Marker> end;
    aql::KernargSlabs::Block armingArguments;
    aql::KernargSlabs::Block arguments;
  };

  void retireFinished() {
    while (!running_.empty() && running_.front().end->isReached()) running_.pop_front();
  }

  aql::Packet lower(const work::Operation& operation, aql::KernargSlabs::Block& block) {
    const work::Lowering lowering(operation);
    block = aql::KernargSlabs::Access(device_.graphKernargs).allocate(lowering.blockBytes());
    lowering.writeArguments(block.address(), &queue_);
    aql::Packet packet = lowering.packet(block.address());
    // This queue does not know what the host or a peer has written, or will read.
    packet.widen({aql::Scope::System, aql::Scope::System});
    return packet;
  }

  // ROCr gives this same queue to all its clients in the process. One reservation keeps their
  // packets from between ours, and only it tells how much of the ring they have taken.
  void publish(std::span<const aql::Packet> packets) {
    queue_.ring.reserve(packets.size());
    for (Backoff backoff(true); !queue_.ring.hasRoom(packets.size());) backoff.pause();
    queue_.ring.append(packets);
    queue_.ring.commit();
  }

  device::Device& device_;
  std::mutex mutex_;
  device::Queue& queue_;  // nothing else of ours uses it
  Channel owner_;         // has no work: a marker must belong to some channel
  std::deque<Grid> running_;
};

// Puts a grid on the cooperative queue, between the channel's earlier and later work. That cannot
// be done while the earlier work is in a backlog, or the ring is full.
bool tryDetour(Channel& channel, const work::KernelLaunch& launch) {
  if (channel.hasBacklog()) return false;
  auto& queue = device::stateOf<CooperativeQueue>(channel.device());
  const Ref<Marker> start = channel.record(aql::Scope::None);
  if (!start->isAwaitable()) return false;
  const Ref<Marker> end = queue.tryLaunch(launch, start);
  if (end) channel.waitFor(end);
  return static_cast<bool>(end);
}

// Launches that span GPUs are enqueued one at a time, so all GPUs see them in one order. Those on
// the same GPUs then never overlap at their barrier, which is ready for the next use after each.
struct MultiGrids {
  void* barrierOf(DeviceSet devices) {
    device::RawMemory& barrier = barriers[devices];
    if (!barrier) {
      barrier = device::allocateRaw(devices.first().hostPools.fineGrained, sizeof(uint64_t),
                                    device::allAgents());
      std::memset(barrier.get(), 0, sizeof(uint64_t));
    }
    return barrier.get();
  }

  std::mutex mutex;
  std::map<DeviceSet, device::RawMemory> barriers;
};

uint64_t workItemsOf(const work::KernelLaunch& launch) {
  const aql::Geometry& shape = launch.geometry;
  return shape.workItems(0) * shape.workItems(1) * shape.workItems(2);
}

}  // namespace

void takeCooperativeTurn(Channel& channel, DeviceSet devices,
                         const std::function<void()>& enqueue) {
  auto& turns = immortal<Turns>();
  const std::scoped_lock lock(turns.mutex);
  for (const device::Device& device : devices) {
    if (const Ref<Marker>& end = turns.lastEnd[device.ordinal]) channel.waitFor(end);
  }
  enqueue();
  const Ref<Marker> end = channel.record(aql::Scope::None);
  for (const device::Device& device : devices) turns.lastEnd[device.ordinal] = end;
}

void submitCooperative(stream::Stream& stream, const work::KernelLaunch& launch) {
  bool isEnqueued = false;
  if (device::gridBarrierNeedsWaveSyncUnit(stream.device().isa) && !launch.kernel->printsToBuffer &&
      stream.captured.capture == nullptr) {
    stream.withChannel([&](Channel& channel) { isEnqueued = tryDetour(channel, launch); });
  }
  if (!isEnqueued) return stream.submit(launch);
  if (stream::launchesBlock()) stream.synchronize();
}

void runCooperativeGrid(const work::KernelLaunch& launch) {
  auto& queue = device::stateOf<CooperativeQueue>(*launch.kernel->device);
  Ref<Marker> end;
  for (Backoff backoff(true); !observe(end && end->isReached()); backoff.pause()) {
    if (!end) end = queue.tryLaunch(launch, nullptr);
  }
}

void submitMultiGrid(std::span<const GridOnStream> grids) {
  code::LaunchExtras extras;
  code::MultiGrid& place = extras.multiGrid;
  DeviceSet devices;
  for (const GridOnStream& grid : grids) {
    devices |= DeviceSet::of(grid.stream->device());
    place.allWorkItems += workItemsOf(grid.launch);
    ++place.count;
  }
  auto& all = immortal<MultiGrids>();
  const std::scoped_lock lock(all.mutex);
  place.barrier = all.barrierOf(devices);
  for (const GridOnStream& grid : grids) {
    work::KernelLaunch launch = grid.launch;
    launch.extras = &extras;
    grid.stream->withChannel([&](Channel& channel) {
      if (work::routeOf(launch).dispatches()) {
        return takeCooperativeTurn(channel, DeviceSet::of(channel.device()),
                                   [&] { channel.dispatchCooperative(launch); });
      }
      while (!tryDetour(channel, launch)) channel.synchronize();
    });
    ++place.index;
    place.workItemsBefore += workItemsOf(launch);
  }
}

}  // namespace hipshot::channel
