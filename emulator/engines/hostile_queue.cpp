#include "engines/hostile_queue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "engines/command_buffer.hpp"

namespace hipshot::emulator {
namespace {

// A ring of PM4 buffers can stand for millions of steps.
constexpr size_t kMostWaiting = 1 << 17;
constexpr uint64_t kLaunchDescriptorBytes = 52;
// As a body, this has reserved bits set, impossible sizes and addresses that are never mapped.
constexpr int kPoison = 0xdb;

// Within its first 64 packets, a ring of any size wraps and its indices pass 32 bits.
uint64_t firstIndexFor(const Gpu& gpu) {
  std::mt19937_64 random(gpu.system.options.seed.value_or(0) + gpu.doorbellsInUse.count());
  return (uint64_t{1} << 32) - 1 - random() % 64;
}

}  // namespace

HostileQueue::HostileQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments)
    : HostileQueue(gpu, arguments, firstIndexFor(gpu)) {}

HostileQueue::HostileQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments,
                           uint64_t firstIndex)
    : CommandProcessor(gpu, arguments, firstIndex),
      checker_(*gpu.system.checker),
      random_(gpu.system.options.seed.value_or(0) ^ uint64_t{id()} << 32),
      firstIndex_(firstIndex),
      published_(firstIndex),
      announced_(firstIndex),
      covered_(firstIndex),
      begun_(firstIndex),
      consumed_(firstIndex),
      position_(firstIndex),
      lastDoorbell_(readDoorbell()),
      mustAdvanceIndexLast_(gpu.system.options.indexLast) {}

HostileQueue::~HostileQueue() {
  checker_.signals.setBlocked(id(), nullptr);
  for (const auto& lane : lanes_) {
    waiting_.splice(waiting_.end(), lane->running);
    checker_.ordering.removeStrand(lane->strand);
  }
  for (const Published& packet : waiting_) checker_.signals.remove(packet.user);
}

std::string HostileQueue::position() const {
  return fmt::format("packet {}", position_ - firstIndex_);
}

strict::Site HostileQueue::siteOf(std::string_view name, uint64_t index) const {
  return {name, gpu_.index, number(), index - firstIndex_};
}

// The sooner a packet is seen, the less the host is credited with knowing when it published it.
void HostileQueue::watch() {
  covered_ = loadWriteIndex();  // first, so that all it covers must be found below
  while (published_ - consumed_ < slotCount() &&
         packetType(loadAcquire(slot(published_).header)) != HSA_PACKET_TYPE_INVALID) {
    if (waiting_.size() > kMostWaiting) {
      covered_ = std::min(covered_, published_);
      break;
    }
    admit(unconsumed_.emplace_back(slot(published_)));
    ++published_;
  }
  watchDoorbell();
  watchWriteIndex();
}

// A GPU fetches what the write index covers, and can pair a slot's new header with its old body.
// ROCr advances the index first in its own queues, which only their kernels tell from the others.
void HostileQueue::watchWriteIndex() {
  if (mustAdvanceIndexLast_ && covered_ > published_ && !coveredEarly_) coveredEarly_ = published_;
  if (coveredEarly_ && hasProgramsKernels_) {
    checker_.findings.report("torn fetch", siteOf("a packet", *coveredEarly_),
                             "was still being written when the write index covered it");
    mustAdvanceIndexLast_ = false;  // Once is enough for a queue.
    coveredEarly_.reset();
  }
  if (begun_ < covered_ || begun_ == published_) return withWriteIndex_.renew();
  if (!withWriteIndex_.isSpent()) return;
  checker_.findings.report("write index", waiting_.front().user.site,
                           "is published, but the write index does not cover it");
}

void HostileQueue::watchDoorbell() {
  if (const uint64_t doorbell = readDoorbell(); doorbell != lastDoorbell_) {
    lastDoorbell_ = doorbell;
    announced_ = std::max(announced_, doorbell + 1);
    ++gpu_.system.counters.doorbells;
    withDoorbell_.renew();
  }
  // ROCr's threads ring its own queues without a lock, so a lower index can overwrite a higher one.
  if (!hasProgramsKernels_) return;
  if (published_ <= announced_ || doorbellIsBroken_ || !withDoorbell_.isSpent()) return;
  doorbellIsBroken_ = true;
  const auto first = std::ranges::find(waiting_, announced_, &Published::index);
  checker_.findings.report(
      "doorbell", first != waiting_.end() ? first->user.site : siteOf("a packet", announced_),
      "is published, but the doorbell has not been rung with its index or a later one");
}

void HostileQueue::admit(const Packet& packet) {
  if (waiting_.empty()) obeysDoorbell_ = oneIn(2);
  Command command{};
  try {
    decode(packet, gpu_, command);
    if (command.action == Command::Action::RunBuffer) {
      CommandBuffer buffer(command);
      while (buffer.readStep(gpu_, command)) admit(command).endsPacket = false;
    }
    admit(command);
  } catch (const QueueError&) {
    admit(Command{}).error = std::current_exception();
  }
}

HostileQueue::Published& HostileQueue::admit(const Command& command) {
  Published& entry = waiting_.emplace_back();
  entry.command = command;
  entry.index = published_;
  entry.hostKnowledge = checker_.ordering.host();
  entry.user.site = siteOf(command.buffer.words != 0 ? "a PM4 buffer" : "a barrier", entry.index);
  entry.user.queueId = id();

  if (command.isDispatch()) {
    const hsa_kernel_dispatch_packet_t& dispatch = command.dispatch;
    const Kernel& kernel = *gpu_.kernels.find(dispatch.kernel_object);
    hasProgramsKernels_ |= !kernel.isRocrs;
    entry.user.site.name = checker_.findings.keep(kernel.name);
    entry.frozen = {{
        {"arguments", reinterpret_cast<uint64_t>(dispatch.kernarg_address),
         kernel.descriptor.kernargSize},
        {"kernel descriptor", dispatch.kernel_object, sizeof(KernelDescriptor)},
        {"launch descriptor", command.launchDescriptor,
         command.launchDescriptor != 0 ? kLaunchDescriptorBytes : 0},
    }};
  } else {
    entry.frozen[0] = {"words", command.buffer.address, command.buffer.words * sizeof(uint32_t)};
  }
  for (Frozen& frozen : entry.frozen) frozen.hash = hashOf(frozen);

  // Before the packet joins them: a signal may have been armed for this very packet.
  for (const uint64_t signal : command.condition.handles()) lookAt(signal);
  if (command.completionSignal != 0) lookAt(command.completionSignal);
  entry.user.condition = command.condition;
  entry.user.completion = command.completionSignal;
  checker_.signals.add(entry.user);
  return entry;
}

void HostileQueue::lookAt(uint64_t signal) {
  const volatile int64_t& word = signalAt(gpu_, signal).value;
  checker_.signals.look(signal, word, loadAcquire(word));
}

std::optional<size_t> HostileQueue::hashOf(const Frozen& frozen) {
  if (frozen.size == 0) return 0;
  const char* bytes = gpu_.memory.locate<char>(frozen.address, frozen.size);
  if (bytes == nullptr) return std::nullopt;
  return std::hash<std::string_view>{}({bytes, frozen.size});
}

void HostileQueue::checkFrozen(const Published& packet) {
  for (const Frozen& frozen : packet.frozen) {
    if (frozen.size == 0) continue;
    const std::optional<size_t> hash = hashOf(frozen);
    if (hash == frozen.hash) continue;
    checker_.findings.report(hash ? "changed in flight" : "freed in flight", packet.user.site,
                             fmt::format("has not finished, and its {} at {:#x} {}", frozen.what,
                                         frozen.address, hash ? "changed" : "cannot be reached"));
  }
}

Activity HostileQueue::advance(Turn turn) {
  Activity activity = Activity::Idle;
  for (unsigned step = 0; step < turn.packets; ++step) {
    size_t begun = 0;
    while (begun < kMostRunning && tryToBegin()) {
      ++begun;
      if (oneIn(4)) break;
    }
    if (begun != 0) activity = Activity::Drained;
    if (oneIn(4)) consumeBegunSlots();  // before those packets have finished, or long after
    Lane* lane = pickBusyLane();
    if (lane == nullptr && begun == 0) {
      consumeBegunSlots();
      return activity;
    }
    if (lane != nullptr) return run(*lane, turn.instructions);
  }
  return Activity::Busy;
}

bool HostileQueue::tryToBegin() {
  if (waiting_.empty() || begun_ >= covered_ || isReturningScratch()) return false;
  if (obeysDoorbell_ && !doorbellIsBroken_ && begun_ >= announced_) return false;
  const Published& packet = waiting_.front();
  const Command& command = packet.command;
  position_ = packet.index;

  // A packet that is not ordered takes the next lane, and so overlaps up to three before it.
  const bool isIdle = pickBusyLane() == nullptr;
  if (!isIdle && (command.hasBarrierBit || packet.error || command.usesScratch())) return false;
  if (packet.error) std::rethrow_exception(packet.error);
  const size_t laneIndex =
      command.hasBarrierBit || lanes_.empty() ? 0 : (latestLane_ + 1) % kMostRunning;
  Lane& lane = laneAt(laneIndex);
  if (!lane.running.empty() || !isReady(packet)) return false;

  strict::Ordering& ordering = checker_.ordering;
  strict::Knowledge& knowledge = ordering.knowledgeOf(lane.strand);
  knowledge.join(atLatestStart_);
  knowledge.join(*packet.hostKnowledge);
  for (const auto& other : lanes_) {
    if (command.hasBarrierBit && other.get() != &lane) {
      knowledge.join(ordering.knowledgeOf(other->strand));
    }
  }
  checker_.signals.pass(packet.user, lane.strand);
  ordering.acquire(lane.strand, command.acquire, !command.sparesScalarCache);
  atLatestStart_ = knowledge;

  checkFrozen(packet);
  latestLane_ = laneIndex;
  lane.actor = ordering.begin(lane.strand, packet.user.site);
  lane.running.splice(lane.running.end(), waiting_, waiting_.begin());
  lane.pipe.command = command;
  begin(lane.pipe, begun_);
  if (packet.endsPacket) ++begun_;
  if (command.isDispatch()) return true;
  retire(lane);  // nothing starts until a barrier packet has completed
  atLatestStart_ = knowledge;
  return true;
}

bool HostileQueue::isReady(const Published& packet) {
  const Command& command = packet.command;
  if (command.usesScratch()) {
    consumeBegunSlots();
    return tryToGetScratch(command, begun_);
  }
  if (command.condition.count == 0) return holds(command.condition, gpu_);
  // Looking late gives the host time to arm a signal again. What is looked at last is what passes.
  if (oneIn(4)) return false;
  const bool isSatisfied = holds(command.condition, gpu_);
  for (const uint64_t signal : command.condition.handles()) lookAt(signal);
  const bool isStuck = !isSatisfied && pickBusyLane() == nullptr;
  checker_.signals.setBlocked(id(), isStuck ? &packet.user : nullptr);
  if (!isStuck) {
    withSignals_.renew();
  } else if (checker_.signals.checkForCycle(id(), withSignals_)) {
    throw QueueError(QueueError::kPacket, "it would wait for ever");
  }
  return isSatisfied;
}

HostileQueue::Lane& HostileQueue::laneAt(size_t index) {
  if (index == lanes_.size()) {
    lanes_.push_back(std::make_unique<Lane>(gpu_, checker_.ordering.addStrand(gpu_.index)));
  }
  return *lanes_[index];
}

HostileQueue::Lane* HostileQueue::pickBusyLane() {
  const size_t first = lanes_.size() > 1 ? random_() % lanes_.size() : 0;
  for (size_t offset = 0; offset < lanes_.size(); ++offset) {
    Lane& lane = *lanes_[(first + offset) % lanes_.size()];
    if (!lane.running.empty()) return &lane;
  }
  return nullptr;
}

Activity HostileQueue::run(Lane& lane, uint64_t instructions) {
  position_ = lane.running.front().index;
  checker_.accesses.beginSlice(lane.actor, gpu_.memory);
  const std::optional<Activity> unfinished = runDispatch(lane.pipe, instructions);
  checker_.accesses.endSlice();
  if (unfinished) return *unfinished;
  retire(lane);
  return Activity::Busy;
}

void HostileQueue::retire(Lane& lane) {
  const Published& packet = lane.running.front();
  const Command& command = packet.command;
  checkFrozen(packet);
  checker_.ordering.release(lane.strand, command.release);
  finish(command);
  if (command.completionSignal != 0) {
    const volatile int64_t& word = signalAt(gpu_, command.completionSignal).value;
    checker_.signals.look(command.completionSignal, word, signalCompletion(lane.pipe));
    checker_.signals.complete(packet.user, lane.strand);
  }
  checker_.signals.remove(packet.user);
  lane.running.clear();
}

void HostileQueue::consumeBegunSlots() {
  for (; consumed_ < begun_; ++consumed_) {
    Packet& packet = slot(consumed_);
    if (memcmp(&packet, &unconsumed_.front(), sizeof packet) != 0) {
      checker_.findings.report("changed in flight", siteOf("a packet", consumed_),
                               "was written to after its header became valid");
    }
    unconsumed_.pop_front();
    memset(&packet.vendorFormat, kPoison, sizeof packet - sizeof packet.header);
    storeRelease(packet.header, HSA_PACKET_TYPE_INVALID);
  }
  publishReadIndex(consumed_);
}

}  // namespace hipshot::emulator
