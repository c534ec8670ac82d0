#include "stream/multi_grid.hpp"

#include <cstring>
#include <map>
#include <mutex>

#include "base/utility.hpp"
#include "device/device_set.hpp"

namespace hipshot::stream {
namespace {

using device::DeviceSet;

// Launches that span GPUs reach the cooperative queues one at a time, so all GPUs see them in one
// order. Those on the same GPUs then never overlap at their barrier, which is ready for the next
// use after each.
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

  std::mutex mutex;  // Only these launches take it, and it comes before all other locks.
  std::map<DeviceSet, device::RawMemory> barriers;
};

uint64_t workItemsOf(const work::KernelLaunch& launch) {
  const aql::Geometry& shape = launch.geometry;
  return shape.workItems(0) * shape.workItems(1) * shape.workItems(2);
}

}  // namespace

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
  std::vector<channel::Channel*> channels;
  channels.reserve(grids.size());
  for (const GridOnStream& grid : grids) channels.push_back(&grid.stream->beginWork());
  for (const GridOnStream& grid : grids) {
    work::KernelLaunch launch = grid.launch;
    launch.extras = &extras;
    channels[place.index]->submit(launch, work::routeOf(launch));
    ++place.index;
    place.workItemsBefore += workItemsOf(launch);
  }
  for (channel::Channel* channel : channels) channel->finishPublishing();
}

}  // namespace hipshot::stream
