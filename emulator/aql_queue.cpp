#include "aql_queue.hpp"

#include <fmt/format.h>

#include <cstddef>
#include <utility>

namespace hipshot::emulator {
namespace {

// The first ring stores 0, so a doorbell rests at the index before that.
constexpr uint64_t kRestingDoorbell = UINT64_MAX;

// Requests to ROCr, made through the same signal as errors.
constexpr int64_t kNeedScratch = 1;
constexpr int64_t kTakeScratchBack = 512;

}  // namespace

AqlQueue::AqlQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments)
    : Queue(gpu, kRestingDoorbell),
      descriptorAddress_(arguments.read_pointer_address - offsetof(amd_queue_t, read_dispatch_id)),
      descriptor_(*require<amd_queue_t>(descriptorAddress_)),
      ring_(require<Packet>(arguments.ring_base_address, arguments.ring_size / sizeof(Packet)),
            arguments.ring_size / sizeof(Packet)),
      dispatch_(gpu.cores) {
  // Kernels read their packet from this copy. No allocation of ROCr's can have the same address.
  auto* copy = reinterpret_cast<std::byte*>(&command_.dispatch);
  gpu.memory.map({reinterpret_cast<uint64_t>(copy), sizeof command_.dispatch, copy});
}

AqlQueue::~AqlQueue() { gpu_.memory.unmap(reinterpret_cast<uint64_t>(&command_.dispatch)); }

std::string AqlQueue::position() const { return fmt::format("packet {}", readIndex_); }

Activity AqlQueue::advance(Turn turn) {
  noticeDoorbell();
  Activity activity = Activity::Idle;
  for (unsigned retired = 1; stage_ == Stage::Running || tryToBegin(); ++retired) {
    const bool runsKernel = command_.action == Command::Action::RunKernel;
    if (runsKernel) {
      publishReadIndex();
      switch (dispatch_.run(turn.instructions)) {
        case shader::Progress::kRunning: return Activity::Busy;
        case shader::Progress::kWaiting: return Activity::Polling;
        case shader::Progress::kFaulted: raiseKernelFault();
        case shader::Progress::kDone: break;
      }
    }
    retire();
    activity = runsKernel || retired == turn.packets ? Activity::Busy : Activity::Drained;
    if (activity == Activity::Busy) break;
  }
  publishReadIndex();
  return activity;
}

void AqlQueue::noticeDoorbell() {
  const uint64_t end = readDoorbell() + 1;
  if (end == announcedEnd_) return;
  announcedEnd_ = end;
  awake_ = true;
  ++gpu_.system.counters.doorbells;
}

// Producers may ring out of order, so reading goes on past the doorbell's packet to the first empty
// slot. Short of that packet, an empty slot is one that its producer has yet to publish.
bool AqlQueue::fetch() {
  if (!awake_) return false;
  returningScratch_ = returningScratch_ && hasProperty(AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE);
  if (returningScratch_) return false;
  if (packetType(loadAcquire(slot().header)) == HSA_PACKET_TYPE_INVALID) {
    awake_ = readIndex_ < announcedEnd_;
    return false;
  }
  decode(slot(), gpu_, command_);
  return true;
}

bool AqlQueue::tryToBegin() {
  if (stage_ == Stage::Unread) {
    if (!fetch()) return false;
    stage_ = Stage::Blocked;
  }
  if (stage_ == Stage::Blocked && !command_.condition.holds(gpu_)) return false;
  if (command_.isDispatch() && command_.dispatch.private_segment_size != 0 && !tryToGetScratch()) {
    return false;
  }
  stage_ = Stage::Running;
  if (command_.completionSignal != 0) startTime_ = gpu_.clock();
  if (command_.action == Command::Action::RunKernel) startKernel();
  if (command_.action == Command::Action::InvalidateCode) gpu_.invalidateCode();
  return true;
}

// The cores bring their own scratch memory. The queue still waits for ROCr to allocate it, because
// on a real GPU that makes a dispatch depend on ROCr's event thread.
bool AqlQueue::tryToGetScratch() {
  if (stage_ == Stage::AwaitingScratch &&
      loadAcquire(signalAt(gpu_, descriptor_.queue_inactive_signal.handle).value) != 0) {
    return false;
  }
  if (command_.dispatch.private_segment_size <= descriptor_.scratch_wave64_lane_byte_size) {
    return true;
  }
  stage_ = Stage::AwaitingScratch;
  publishReadIndex();  // ROCr looks there for the packet
  interruptRocr(kNeedScratch);
  return false;
}

void AqlQueue::startKernel() {
  const hsa_kernel_dispatch_packet_t& packet = command_.dispatch;
  dispatch_.start({
      .descriptor = packet.kernel_object,
      .kernarg = reinterpret_cast<uint64_t>(packet.kernarg_address),
      .grid = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z},
      .workgroup = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
      .privateSegmentSize = packet.private_segment_size,
      .groupSegmentSize = packet.group_segment_size,
      .packet = reinterpret_cast<uint64_t>(&packet),
      .queue = descriptorAddress_,
      .dispatchId = readIndex_,
  });
}

void AqlQueue::raiseKernelFault() {
  using enum shader::Fault::Kind;
  const shader::Fault& fault = dispatch_.fault();
  const Kernel* kernel = gpu_.kernels.find(command_.dispatch.kernel_object);
  const std::string cause =
      fmt::format("kernel {} at offset {:#x}: {}", kernel ? kernel->name : "(unloaded)",
                  fault.offset, fault.message);
  if (fault.kind == kMemory) throw MemoryFault(fault.address, cause);
  if (fault.kind == kAperture) throw QueueError(QueueError::kAperture, cause);
  throw QueueError(fault.kind == kTrap ? QueueError::kTrap : QueueError::kInstruction, cause);
}

void AqlQueue::retire() {
  count();
  storeRelease(slot().header, HSA_PACKET_TYPE_INVALID);
  ++readIndex_;
  stage_ = Stage::Unread;
  if (command_.isDispatch() && command_.dispatch.private_segment_size != 0 &&
      hasProperty(AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE)) {
    returningScratch_ = true;
    interruptRocr(kTakeScratchBack);
  }
  if (command_.completionSignal == 0) return;

  publishReadIndex();
  amd_signal_t& signal = signalAt(gpu_, command_.completionSignal);
  if (hasProperty(AMD_QUEUE_PROPERTIES_ENABLE_PROFILING)) {
    signal.start_ts = startTime_;
    signal.end_ts = gpu_.clock();
  }
  // Read first: the host may reuse the signal as soon as its value changes.
  const uint32_t event = signal.event_mailbox_ptr != 0 ? signal.event_id : 0;
  std::atomic_ref(const_cast<int64_t&>(signal.value)).fetch_sub(1);
  if (event != 0) gpu_.system.events.fire(event);
}

void AqlQueue::count() {
  HipshotEmulatorCounters& counters = gpu_.system.counters;
  ++(counters.*command_.counter);
  counters.agentAcquires += command_.acquire == HSA_FENCE_SCOPE_AGENT;
  counters.agentReleases += command_.release == HSA_FENCE_SCOPE_AGENT;
  counters.systemAcquires += command_.acquire == HSA_FENCE_SCOPE_SYSTEM;
  counters.systemReleases += command_.release == HSA_FENCE_SCOPE_SYSTEM;
  counters.signals += command_.completionSignal != 0;
  if (command_.isDispatch() && !std::exchange(hasDispatched_, true)) ++counters.dispatchQueues;
}

void AqlQueue::publishReadIndex() {
  if (std::exchange(publishedReadIndex_, readIndex_) != readIndex_) {
    storeRelease(descriptor_.read_dispatch_id, readIndex_);
  }
}

void AqlQueue::interruptRocr(int64_t reason) {
  amd_signal_t& signal = signalAt(gpu_, descriptor_.queue_inactive_signal.handle);
  storeRelease(signal.value, reason);
  gpu_.system.events.fire(signal.event_id);
}

bool AqlQueue::hasProperty(uint32_t property) const {
  return (loadAcquire(descriptor_.queue_properties) & property) != 0;
}

}  // namespace hipshot::emulator
