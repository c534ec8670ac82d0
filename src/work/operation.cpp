#include "work/operation.hpp"

#include <algorithm>

#include "base/utility.hpp"
#include "device/quirks.hpp"

namespace hipshot::work {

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
            if (!launch.cooperative) return on(kernel.device, Kind::Dispatch);
            // No stream's own queue has the wave sync unit.
            const bool needsOtherQueue = device::gridBarrierNeedsWaveSyncUnit(kernel.device->isa);
            return on(kernel.device, needsOtherQueue ? Kind::Host : Kind::CooperativeDispatch);
          },
          [&](const Copy& copy) {
            return copy.to.isMappedForGpu() && copy.from.isMappedForGpu()
                       ? on(copy.device, Kind::Dispatch)
                       : Route{Kind::Host};
          },
          [&](const Fill& fill) {
            return fill.to.isMappedForGpu() ? on(fill.device, Kind::Dispatch) : Route{Kind::Host};
          },
          [](const HostCall&) { return Route{Kind::Host}; },
          [](const EventRecord&) { return Route{Kind::EventRecord}; },
          [](const EventWait&) { return Route{Kind::EventWait}; },
          // A kernel that spun on a word would hold up every stream that shares its queue,
          // perhaps the one that is to write it. So the host does the waiting.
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
