#include "stream/cooperative.hpp"

#include <bit>
#include <mutex>

#include "base/utility.hpp"

namespace hipshot::stream {
namespace {

struct Turns {
  std::mutex mutex;
  std::array<Ref<Marker>, device::Device::kMaxDevices> lastEnd;
};

}  // namespace

void takeCooperativeTurn(Channel& channel, uint64_t devices, const std::function<void()>& enqueue) {
  auto& turns = immortal<Turns>();
  const std::scoped_lock lock(turns.mutex);
  for (uint64_t left = devices; left != 0; left &= left - 1) {
    if (const Ref<Marker>& end = turns.lastEnd[std::countr_zero(left)]) channel.waitFor(end);
  }
  enqueue();
  const Ref<Marker> end = channel.record(aql::Scope::None);
  for (uint64_t left = devices; left != 0; left &= left - 1) {
    turns.lastEnd[std::countr_zero(left)] = end;
  }
}

}  // namespace hipshot::stream
