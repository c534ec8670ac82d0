#include "abi/memory/submission.hpp"

#include "memory/allocations.hpp"

namespace hipshot::abi {
namespace {

// HIP's synchronous calls return early where the host cannot look at the result.
bool mayReturnEarly(const work::Copy& copy) {
  const auto isRelaxed = [](const work::Region& region) {
    if (region.reach != work::Reach::Local) return false;
    const memory::Allocation* allocation = memory::find(region.address);
    return allocation != nullptr && !allocation->syncMemops;
  };
  return isRelaxed(copy.to) && isRelaxed(copy.from);
}

bool mayReturnEarly(const work::Fill& fill) {
  const memory::Allocation* allocation = memory::find(fill.to.address);
  return allocation != nullptr && fill.to.reach == work::Reach::Local &&
         fill.to.address == allocation->address && allocation->flags == hipDeviceMallocDefault &&
         !allocation->syncMemops;
}

// Programs read back another GPU's results without making that GPU current.
void followOwner(stream::Stream& stream, const work::Region& region) {
  if (region.owner < 0 || region.owner == stream.device().ordinal) return;
  follow(stream, stream::Stream::nullOf(device::at(region.owner)));
}

}  // namespace

void submitAsynchronous(stream::Stream& stream, const work::Operation& operation) {
  if (std::holds_alternative<work::Nothing>(operation)) return;
  // A copy within the host's memory has finished when any call returns.
  const auto* copy = std::get_if<work::Copy>(&operation);
  if (copy != nullptr && copy->to.owner < 0 && copy->from.owner < 0 && !stream.captured.capture) {
    return stream.run(operation);
  }
  stream.submit(operation);
}

void submitSynchronous(stream::Stream& stream, const work::Operation& operation) {
  if (const auto* copy = std::get_if<work::Copy>(&operation)) {
    followOwner(stream, copy->to);
    followOwner(stream, copy->from);
    mayReturnEarly(*copy) ? stream.submit(operation) : stream.run(operation);
  } else if (const auto* fill = std::get_if<work::Fill>(&operation)) {
    followOwner(stream, fill->to);
    mayReturnEarly(*fill) ? stream.submit(operation) : stream.run(operation);
  }
}

void follow(stream::Stream& waiter, stream::Stream& leader) {
  channel::Channel& ahead = leader.beginWork();
  waiter.beginWork().follow(ahead);
}

}  // namespace hipshot::abi
