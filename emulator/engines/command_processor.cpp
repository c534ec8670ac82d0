#include "engines/command_processor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>

namespace hipshot::emulator {
namespace {

// Requests to ROCr, made through the same signal as errors.
constexpr int64_t kNeedScratch = 1;
constexpr int64_t kNeedWave32Scratch = 0x400;
constexpr int64_t kTakeScratchBack = 512;

// Firmware with scratch reclaim says so in the queue's `caps`. ROCr answers there if its queue has
// the two fields below, which the headers of older releases lack. It takes scratch back from a
// running queue by lowering the last index that may use it to the last that did.
constexpr uint32_t kFirmwareReclaimsScratch = 1;
constexpr uint32_t kRocrReclaimsScratch = 2;
constexpr uint64_t kLastIndexAllowedScratch = 184;
constexpr uint64_t kLastIndexThatUsedScratch = 256;

// A kernel of up to this many wave instructions counts as short.
constexpr uint64_t kShortKernel = 2'000;
// What a dispatch takes besides its instructions.
constexpr uint64_t kLaunchTicks = 100;

}  // namespace

// Kernels read their packet from this copy. No allocation of ROCr's can have the same address.
CommandProcessor::Pipe::Pipe(Gpu& gpu) : gpu(gpu), dispatch(gpu.cores) {
  auto* copy = reinterpret_cast<std::byte*>(&command.dispatch);
  gpu.memory.map({reinterpret_cast<uint64_t>(copy), sizeof command.dispatch, copy});
}

CommandProcessor::Pipe::~Pipe() { gpu.memory.unmap(reinterpret_cast<uint64_t>(&command.dispatch)); }

// A ring stores the last packet's index, so the doorbell rests just before the first.
CommandProcessor::CommandProcessor(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments,
                                   uint64_t firstIndex)
    : Queue(gpu, firstIndex - 1, gpu.system.counters.liveAqlQueues),
      descriptorAddress_(arguments.read_pointer_address - offsetof(amd_queue_t, read_dispatch_id)),
      descriptor_(*require<amd_queue_t>(descriptorAddress_)),
      ringAddress_(arguments.ring_base_address),
      ring_(require<Packet>(arguments.ring_base_address, arguments.ring_size / sizeof(Packet)),
            arguments.ring_size / sizeof(Packet)),
      publishedReadIndex_(firstIndex) {
  storeRelease(descriptor_.write_dispatch_id, firstIndex);
  storeRelease(descriptor_.read_dispatch_id, firstIndex);
  if (gpu.product.hasScratchReclaim) descriptor_.caps |= kFirmwareReclaimsScratch;
  if (gpu.defects.areAny()) gpu.defects.noteRing(ringAddress_, arguments.ring_size);
}

// The cores bring their own scratch memory. The queue still waits for ROCr to allocate it, because
// on a real GPU that makes a dispatch depend on ROCr's event thread.
bool CommandProcessor::tryToGetScratch(const Command& command, uint64_t index) {
  // ROCr does not look for the packet beyond the write index.
  if (index >= loadWriteIndex()) return false;
  if (awaitingScratch_ &&
      loadAcquire(signalAt(gpu_, descriptor_.queue_inactive_signal.handle).value) != 0) {
    return false;
  }
  const bool reclaims = (descriptor_.caps & kRocrReclaimsScratch) != 0;
  const auto word = [&](uint64_t offset) { return require<uint64_t>(descriptorAddress_ + offset); };
  const Kernel* kernel = gpu_.kernels.find(command.dispatch.kernel_object);
  const uint32_t lanes = kernel ? shader::waveSizeOf(kernel->descriptor.properties) : 64;
  awaitingScratch_ = command.dispatch.private_segment_size * lanes >
                         descriptor_.scratch_wave64_lane_byte_size * 64 ||
                     (reclaims && index > loadAcquire(*word(kLastIndexAllowedScratch)));
  if (!awaitingScratch_) {
    if (reclaims) storeRelease(*word(kLastIndexThatUsedScratch), index);
    return true;
  }
  publishReadIndex(index);
  interruptRocr(lanes == 32 ? kNeedWave32Scratch : kNeedScratch);
  return false;
}

void CommandProcessor::begin(Pipe& pipe, uint64_t index) {
  const Command& command = pipe.command;
  pipe.isTimed =
      command.completionSignal != 0 && hasProperty(AMD_QUEUE_PROPERTIES_ENABLE_PROFILING);
  if (pipe.isTimed) pipe.startTime = gpu_.clock();
  pipe.longestTime = UINT64_MAX;
  pipe.hasRun = false;
  if (gpu_.defects.areAny()) applyDefects(pipe);
  if (command.isDispatch()) pipe.due = pace_.schedule(pipe.isTimed);
  if (command.action == Command::Action::InvalidateCode) gpu_.invalidateCode();
  if (command.action != Command::Action::RunKernel) return;
  const hsa_kernel_dispatch_packet_t& packet = command.dispatch;
  pipe.dispatch.start({
      .descriptor = packet.kernel_object,
      .kernarg = reinterpret_cast<uint64_t>(packet.kernarg_address),
      .grid = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z},
      .workgroup = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
      .privateSegmentSize = packet.private_segment_size,
      .groupSegmentSize = packet.group_segment_size,
      .packet = reinterpret_cast<uint64_t>(&packet),
      .queue = descriptorAddress_,
      .dispatchId = index,
  });
}

void CommandProcessor::applyDefects(Pipe& pipe) {
  pipe.startTick = gpu_.defects.ticks();
  if (!pipe.command.isDispatch()) return;
  const Defects::Fate fate = gpu_.defects.fateOf(
      pipe.command.isInBuffer ? Way::Pm4 : gpu_.defects.wayOfRing(ringAddress_));
  pipe.endTick = gpu_.defects.ticks();
  pipe.hangs = fate == Defects::Fate::Hangs;
  if (fate == Defects::Fate::IsDropped) pipe.command.action = Command::Action::SkipKernel;
}

// Timestamps must not show what only the emulator does: waiting for a turn, decoding code, or
// losing its core. So a dispatch starts with its first slice, and a short one needs no other. Since
// nothing else runs during a slice, a dispatch that had only one can be timed by its instructions
// without hiding any overlap. On a slow GPU, the delay is the dispatch's own time.
std::optional<Activity> CommandProcessor::runDispatch(Pipe& pipe, uint64_t instructions) {
  if (pipe.hangs || !isDue(pipe.due)) return Activity::Delayed;
  const bool startsNow = !std::exchange(pipe.hasRun, true) && pipe.isTimed && pipe.due == 0;
  if (startsNow) {
    pipe.startTime = gpu_.clock();
    instructions = std::max(instructions, kShortKernel);
  }
  uint64_t executed = 0;
  if (pipe.command.action == Command::Action::RunKernel) {
    const uint64_t before = gpu_.cores.instructionCount();
    const shader::Progress progress = runKernel(pipe, instructions);
    if (progress == shader::Progress::kRunning) return Activity::Busy;
    if (progress == shader::Progress::kWaiting) return Activity::Polling;
    executed = gpu_.cores.instructionCount() - before;
  }
  if (startsNow) pipe.longestTime = kLaunchTicks + executed;
  return std::nullopt;
}

shader::Progress CommandProcessor::runKernel(Pipe& pipe, uint64_t instructions) {
  using enum shader::Fault::Kind;
  const shader::Progress progress = pipe.dispatch.run(instructions);
  if (progress != shader::Progress::kFaulted) return progress;
  const shader::Fault& fault = pipe.dispatch.fault();
  const Kernel* kernel = gpu_.kernels.find(pipe.command.dispatch.kernel_object);
  const std::string cause =
      fmt::format("kernel {} at offset {:#x}: {}", kernel ? kernel->name : "(unloaded)",
                  fault.offset, fault.message);
  if (fault.kind == kMemory) throw MemoryFault(fault.address, cause);
  if (fault.kind == kAperture) throw QueueError(QueueError::kAperture, cause);
  throw QueueError(fault.kind == kTrap ? QueueError::kTrap : QueueError::kInstruction, cause);
}

void CommandProcessor::finish(const Command& command) {
  HipshotEmulatorCounters& counters = gpu_.system.counters;
  if (command.counter != nullptr) ++(counters.*command.counter);
  if (command.counter == &HipshotEmulatorCounters::pm4Buffers)
    counters.pm4Words += command.buffer.words;
  if (command.counter == &HipshotEmulatorCounters::baseDispatches) {
    const Kernel* kernel = gpu_.kernels.find(command.dispatch.kernel_object);
    counters.rocrDispatches += kernel != nullptr && kernel->isRocrs;
  }
  counters.agentAcquires += command.acquire == HSA_FENCE_SCOPE_AGENT;
  counters.agentReleases += command.release == HSA_FENCE_SCOPE_AGENT && !command.isInBuffer;
  counters.systemAcquires += command.acquire == HSA_FENCE_SCOPE_SYSTEM;
  counters.systemReleases += command.release == HSA_FENCE_SCOPE_SYSTEM;
  counters.signals += command.completionSignal != 0;
  counters.unorderedDispatches +=
      command.isDispatch() && !command.hasBarrierBit && !command.isInBuffer;
  if (command.isDispatch() && !std::exchange(hasDispatched_, true)) ++counters.dispatchQueues;

  if (command.usesScratch() && hasProperty(AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE)) {
    returningScratch_ = true;
    interruptRocr(kTakeScratchBack);
  }
}

int64_t CommandProcessor::signalCompletion(const Pipe& pipe) {
  amd_signal_t& signal = signalAt(gpu_, pipe.command.completionSignal);
  if (pipe.isTimed && gpu_.defects.areAny()) {
    signal.start_ts = pipe.startTick;
    // Dispatches then never overlap, so a graph learns the same however the queues took turns.
    signal.end_ts = pipe.command.isDispatch() ? pipe.endTick : gpu_.defects.ticks();
  } else if (pipe.isTimed) {
    const uint64_t now = gpu_.clock();
    signal.start_ts = now - std::min(now - pipe.startTime, pipe.longestTime);
    signal.end_ts = now;
  }
  // Read first: the host may reuse the signal as soon as its value changes.
  const uint32_t event = signal.event_mailbox_ptr != 0 ? signal.event_id : 0;
  gpu_.system.counters.interrupts += event != 0;
  const int64_t before = std::atomic_ref(const_cast<int64_t&>(signal.value)).fetch_sub(1);
  if (event != 0) gpu_.system.events.fire(event);
  return before;
}

void CommandProcessor::interruptRocr(int64_t reason) {
  amd_signal_t& signal = signalAt(gpu_, descriptor_.queue_inactive_signal.handle);
  storeRelease(signal.value, reason);
  gpu_.system.events.fire(signal.event_id);
}

}  // namespace hipshot::emulator
