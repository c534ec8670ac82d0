#include "device/queue_pool.hpp"

#include <algorithm>
#include <optional>

#include "aql/batch.hpp"
#include "base/settings.hpp"
#include "device/fault.hpp"

namespace hipshot::device {
namespace {

struct Limits {
  uint32_t forStreams = 4;
  uint32_t inAll = 8;
};

const Limits& limits() {
  static const Limits chosen = [] {
    const std::optional<uint32_t> most = numberSetting("GPU_MAX_HW_QUEUES", 1, 1024);
    return most ? Limits{*most, *most} : Limits{};
  }();
  return chosen;
}

struct SharedPools {
  explicit SharedPools(Device& device)
      : byKind{QueuePool(device, QueuePool::Kind::Normal),
               QueuePool(device, QueuePool::Kind::HighPriority),
               QueuePool(device, QueuePool::Kind::LowPriority),
               QueuePool(device, QueuePool::Kind::Cooperative)} {}

  std::array<QueuePool, 4> byKind;
};

template <class Change>
void changeClaims(Queue& queue, Change change) {
  for (Claims before = queue.claims.load();;) {
    Claims after = before;
    change(after);
    if (queue.claims.compare_exchange_weak(before, after)) return;
  }
}

}  // namespace

uint32_t QueuePool::ringPackets() {
  static const uint32_t packets =
      64U << chosenSetting("ROC_AQL_QUEUE_SIZE", {"64", "128", "256", "512", "1024", "2048", "4096",
                                                  "8192", "16384", "32768", "65536", "131072"})
                 .value_or(8);
  return packets;
}

uint8_t QueuePool::lanesPerGraph() {
  return std::min<uint32_t>(limits().inAll, aql::Lane::kMostOrdinary);
}

QueuePool::QueuePool(Device& device, Kind kind, std::vector<uint32_t> mask)
    : device_(device), kind_(kind), mask_(std::move(mask)), queues_(limits().inAll) {}

QueuePool::~QueuePool() {
  for (const auto& queue : existing()) stopWatching(*queue);
}

QueuePool& QueuePool::of(Device& device, Kind kind) {
  return stateOf<SharedPools>(device).byKind[static_cast<size_t>(kind)];
}

Queue& QueuePool::at(uint32_t index) {
  if (index >= existing().size()) {
    const std::scoped_lock lock(making_);
    for (; count_ <= index; ++count_) queues_[count_] = makeQueue();
  }
  return *queues_[index];
}

Queue& QueuePool::addStream() {
  Queue& queue = at(streams_ % limits().forStreams);
  ++streams_;
  return queue;
}

bool QueuePool::has(const Queue& queue) const {
  return std::ranges::count(existing(), &queue, &std::unique_ptr<Queue>::get) != 0;
}

bool QueuePool::hasFreeQueue() const {
  return std::ranges::any_of(existing(),
                             [](const auto& queue) { return queue->claims.load().isFree(); });
}

// Takes a free queue, a new one while there are fewer than `mostQueues`, or else the one that costs
// least to share. One that a backlog holds up is shared only if the pool is at its hard limit.
template <class Cost>
Queue& QueuePool::claim(Claims added, uint32_t mostQueues, std::span<Queue* const> excluded,
                        Cost costOf) {
  for (bool canGrow = true;;) {
    const auto queues = existing();
    Queue* best = nullptr;
    Claims found;
    bool isHeldUp = false;
    for (const auto& queue : queues) {
      const Claims claims = queue->claims.load();
      if (claims.isExclusive != 0 || std::ranges::count(excluded, queue.get()) != 0) continue;
      const bool hasBacklogs = queue->hasBacklogs;
      if (best != nullptr &&
          std::pair(isHeldUp, costOf(found)) <= std::pair(hasBacklogs, costOf(claims))) {
        continue;
      }
      isHeldUp = hasBacklogs;
      best = queue.get();
      found = claims;
      if (found.isFree()) break;
    }
    const bool mayGrow = best == nullptr || (isHeldUp && canGrow);
    if (queues.size() < (mayGrow ? limits().inAll : found.isFree() ? 0 : mostQueues)) {
      try {
        at(queues.size());
      } catch (const std::exception&) {
        if (best == nullptr) throw;
        canGrow = false;
        mostQueues = 0;  // The driver has no more, so sharing has to do.
      }
    } else if (best != nullptr &&
               best->claims.compare_exchange_strong(
                   found, {found.streams + added.streams,
                           static_cast<uint16_t>(found.sideLanes + added.sideLanes)})) {
      return *best;
    }
  }
}

Queue& QueuePool::claimForStream() {
  const auto inUse = std::ranges::count_if(existing(), [](const auto& queue) {
    const Claims claims = queue->claims.load();
    return claims.streams != 0 && claims.isExclusive == 0;
  });
  return claim({.streams = 1}, inUse < limits().forStreams ? limits().inAll : 0, {},
               [](Claims claims) { return std::pair(claims.sideLanes, claims.streams); });
}

void QueuePool::releaseStream(Queue& queue) noexcept {
  changeClaims(queue, [](Claims& claims) { --claims.streams; });
}

Queue& QueuePool::claimForSideLane(std::span<Queue* const> siblings) {
  return claim({.sideLanes = 1}, limits().inAll, siblings,
               [](Claims claims) { return std::pair(claims.streams, claims.sideLanes); });
}

void QueuePool::releaseSideLane(Queue& queue) noexcept {
  changeClaims(queue, [](Claims& claims) { --claims.sideLanes; });
}

bool QueuePool::tryMakeExclusive(Queue& queue) {
  Claims alone = {.streams = 1};
  if (++exclusiveQueues_ + lanesPerGraph() <= limits().inAll &&
      queue.claims.compare_exchange_strong(alone, {.streams = 1, .isExclusive = 1})) {
    return true;
  }
  --exclusiveQueues_;
  return false;
}

void QueuePool::endExclusive(Queue& queue) noexcept {
  changeClaims(queue, [](Claims& claims) { claims.isExclusive = 0; });
  --exclusiveQueues_;
}

std::unique_ptr<Queue> QueuePool::makeQueue() {
  const bool isCooperative = kind_ == Kind::Cooperative;
  hsa_queue_t* queue = nullptr;
  const auto create = [&] {
    return hsa_queue_create(device_.agent, ringPackets(),
                            isCooperative ? HSA_QUEUE_TYPE_COOPERATIVE : HSA_QUEUE_TYPE_MULTI,
                            onQueueError, &device_, UINT32_MAX, UINT32_MAX, &queue);
  };
  check(trimmingIfShort(create), "create a queue");
  Queue::Handle handle(queue);
  // Events need timestamps, and the switch must be set before the queue's first packet.
  check(hsa_amd_profiling_set_profiler_enabled(queue, 1), "turn a queue's timestamps on");
  if (kind_ == Kind::HighPriority || kind_ == Kind::LowPriority) {
    const hsa_amd_queue_priority_t priority =
        kind_ == Kind::HighPriority ? HSA_AMD_QUEUE_PRIORITY_HIGH : HSA_AMD_QUEUE_PRIORITY_LOW;
    check(hsa_amd_queue_set_priority(queue, priority), "set a queue's priority");
  }
  if (!mask_.empty()) {
    const hsa_status_t status = hsa_amd_queue_cu_set_mask(queue, 32 * mask_.size(), mask_.data());
    // HSA_CU_MASK, which holds for the whole process, may have taken some units away.
    if (static_cast<int>(status) != HSA_STATUS_CU_MASK_REDUCED) check(status, "set a queue's mask");
  }
  auto made = std::make_unique<Queue>(
      device_, std::move(handle),
      isCooperative ? aql::Ring::Producers::Anyone : aql::Ring::Producers::Ours);
  watchForFaults(*made);
  return made;
}

}  // namespace hipshot::device
