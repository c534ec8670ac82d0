#include "work/operation.hpp"

#include <algorithm>
#include <cstring>

#include "base/settings.hpp"
#include "base/utility.hpp"

namespace hipshot::work {
namespace {

// The sizes are stock's. Below them, a kernel is done before an engine would have started.
bool suitsCopyEngine(const Copy& copy) {
  constexpr size_t kMostForKernelWithHost = size_t{16} * 1024;
  constexpr size_t kMostForKernelWithPeer = size_t{1} << 20;
  const Region& other = copy.to.reach == Reach::Local ? copy.from : copy.to;
  const size_t bytes = copy.extent.bytes();
  const bool isWorthIt =
      copy.kind == hipMemcpyDeviceToDeviceNoCU ||
      (other.reach != Reach::Local &&
       bytes > (other.owner < 0 ? kMostForKernelWithHost : kMostForKernelWithPeer));
  if (!isWorthIt) return false;
  // ROCr would run the copy as a kernel of its own.
  static const bool areDisabled = setting("HSA_ENABLE_SDMA") == "0";
  return !areDisabled && (copy.to.reach == Reach::Local || copy.from.reach == Reach::Local) &&
         copy.to.spanOf(copy.extent) == bytes && copy.from.spanOf(copy.extent) == bytes;
}

}  // namespace

void copyOnCpu(const Region& to, const Region& from, const Extent& extent) {
  for (size_t z = 0; z < extent.depth; ++z) {
    for (size_t y = 0; y < extent.height; ++y) {
      std::memmove(to.at(0, y, z), from.at(0, y, z), extent.width);
    }
  }
}

Route routeOf(const Operation& operation) {
  using Kind = Route::Kind;
  const auto on = [](const device::Device* device, Kind kind) {
    return Route{kind, static_cast<uint8_t>(device->ordinal)};
  };
  return std::visit(
      Overloaded{
          [](const Nothing&) { return Route{}; },
          [](const Allocate&) { return Route{}; },
          [](const Free&) { return Route{}; },
          [&](const KernelLaunch& launch) {
            const code::Kernel& kernel = *launch.kernel;
            if (kernel.printsToBuffer) return on(kernel.device, Kind::Host);
            return on(kernel.device,
                      launch.cooperative ? Kind::CooperativeDispatch : Kind::Dispatch);
          },
          [&](const Copy& copy) {
            if (!copy.to.isMappedForGpu() || !copy.from.isMappedForGpu()) return Route{Kind::Host};
            return on(copy.device, suitsCopyEngine(copy) ? Kind::EngineCopy : Kind::Dispatch);
          },
          [&](const Fill& fill) {
            return fill.to.isMappedForGpu() ? on(fill.device, Kind::Dispatch) : Route{Kind::Host};
          },
          [](const HostCall&) { return Route{Kind::Host}; },
          [](const EventRecord&) { return Route{Kind::EventRecord}; },
          [](const EventWait&) { return Route{Kind::EventWait}; },
          // A kernel that spins on a word holds up all that share its queue, perhaps the one that
          // is to write it. So the host does the waiting, unless a stream has a queue to itself.
          [&](const WordAccesses& words) {
            const bool fitsKernel =
                std::ranges::all_of(words.accesses, [&](const WordAccess& access) {
                  return access.kind == WordAccess::Kind::Write && access.word.isMappedForGpu();
                });
            if (!fitsKernel) return Route{Kind::Host};
            return Route{Kind::Dispatch, static_cast<uint8_t>(words.device->ordinal),
                         words.followsRelease};
          },
          [](const Conditional&) { return Route{Kind::Branch}; },
      },
      operation);
}

}  // namespace hipshot::work
