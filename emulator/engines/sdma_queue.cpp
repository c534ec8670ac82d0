#include "engines/sdma_queue.hpp"

#include <fmt/format.h>
#include <hsa/amd_hsa_signal.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace hipshot::emulator {
namespace {

// The opcode, with the sub-opcode above it.
enum Operation : uint16_t {
  kNoOperation = 0x0000,
  kCopyLinear = 0x0001,
  kCopyRectangle = 0x0401,
  kFence = 0x0005,
  kTrap = 0x0006,
  kWaitForEquality = 0x0008,
  kAtomicAdd = 0x000a,
  kTimestamp = 0x020d,
  kControlCaches = 0x0111,
};

constexpr uint64_t kBytesPerTurn = 1 << 20;

uint64_t wide(const uint32_t* words) { return words[0] | uint64_t{words[1]} << 32; }

uint64_t bits(uint32_t word, unsigned lowest, unsigned count) {
  return (word >> lowest) & ((uint64_t{1} << count) - 1);
}

uint16_t operationOf(const uint32_t* words) { return bits(words[0], 0, 16); }

bool isCopy(const uint32_t* words) {
  return operationOf(words) == kCopyLinear || operationOf(words) == kCopyRectangle;
}

// A wait that is not on memory flushes the BAR's cache.
bool waitsOnMemory(const uint32_t* words) {
  return operationOf(words) == kWaitForEquality && bits(words[0], 31, 1) != 0;
}

// In bytes. An unknown command stops the queue, so its length does not matter.
uint64_t lengthOf(const uint32_t* words) {
  switch (operationOf(words)) {
    case kTrap: return 8;
    case kTimestamp: return 12;
    case kFence: return 16;
    case kControlCaches: return 20;
    case kWaitForEquality: return 24;
    case kCopyLinear: return 28;
    case kAtomicAdd: return 32;
    case kCopyRectangle: return 52;
    default: return 4;
  }
}

// One side of a rectangular copy, in bytes.
struct Surface {
  Surface(const uint32_t* words, unsigned elementShift)
      : pitch((bits(words[3], 13, 19) + 1) << elementShift),
        slice((bits(words[4], 0, 28) + 1) << elementShift),
        origin(wide(words) + (bits(words[2], 0, 14) << elementShift)) {
    origin = row(bits(words[2], 16, 14), bits(words[3], 0, 11));
  }

  uint64_t row(uint64_t y, uint64_t z) const { return origin + y * pitch + z * slice; }

  uint64_t pitch;
  uint64_t slice;
  uint64_t origin;
};

}  // namespace

SdmaQueue::SdmaQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments)
    : Queue(gpu, 0, gpu.system.counters.liveSdmaQueues),
      ring_(require<uint32_t>(arguments.ring_base_address, arguments.ring_size / sizeof(uint32_t)),
            arguments.ring_size / sizeof(uint32_t)),
      publishedReadIndex_(*require<uint64_t>(arguments.read_pointer_address)) {
  if (gpu.system.checker) {
    watch_ = std::make_unique<strict::CopyWatch>(*gpu.system.checker, gpu.index, number(), id());
  }
}

std::string SdmaQueue::position() const { return fmt::format("SDMA byte {}", readIndex_); }

void SdmaQueue::watch() {
  const uint64_t end = readDoorbell();
  if (end <= watch_->end()) return;
  for (uint64_t position = watch_->end(); position < end;
       position += lengthOf(commandAt(position))) {
    const uint32_t* words = commandAt(position);
    if (isCopy(words)) watch_->noteCopy();
    const auto signal = signalOf(words);
    if (!signal) continue;
    if (waitsOnMemory(words)) {
      watch_->noteWait(*signal);
    } else {
      watch_->noteCompletion(*signal);
    }
  }
  watch_->notePublished(end);
}

// ROCr waits for each half of a signal's value to be zero, and completes a signal by adding -1.
std::optional<strict::CopyWatch::Signal> SdmaQueue::signalOf(const uint32_t* words) {
  const bool waits = waitsOnMemory(words) && words[3] == 0;
  const bool completes = operationOf(words) == kAtomicAdd && wide(words + 3) == UINT64_MAX;
  if (!waits && !completes) return std::nullopt;
  const uint64_t handle = wide(words + 1) - offsetof(amd_signal_t, value);
  auto* signal = gpu_.memory.locate<amd_signal_t>(handle);
  if (signal == nullptr || handle % alignof(amd_signal_t) != 0) return std::nullopt;
  return strict::CopyWatch::Signal{handle, const_cast<int64_t&>(signal->value)};
}

Activity SdmaQueue::advance(Turn turn) {
  const uint64_t end = watch_ ? watch_->end() : readDoorbell();
  bytesThisTurn_ = 0;
  unsigned done = 0;
  for (; readIndex_ < end; ++done) {
    if (done == turn.packets || bytesThisTurn_ >= kBytesPerTurn) return Activity::Busy;
    if (watch_) watch_->reach(readIndex_);
    const uint32_t* words = commandAt(readIndex_);
    if (isCopy(words)) {
      if (!due_) due_ = pace_.schedule(false);
      if (!isDue(*due_)) return Activity::Delayed;
      due_.reset();
    }
    if (!execute(words)) break;
    readIndex_ += lengthOf(words);
    storeRelease(publishedReadIndex_, readIndex_);
  }
  return done == 0 ? Activity::Idle : Activity::Drained;
}

bool SdmaQueue::execute(const uint32_t* words) {
  switch (operationOf(words)) {
    case kNoOperation: break;
    case kCopyLinear:
    case kCopyRectangle: executeCopy(words); break;
    case kFence:
      if (watch_) watch_->tellHost();
      storeRelease(wordAt<uint32_t>(wide(words + 1)), words[3]);
      break;
    case kTrap: gpu_.system.events.fire(bits(words[1], 0, 28)); break;
    case kWaitForEquality: return !waitsOnMemory(words) || tryToPass(words);
    case kAtomicAdd: add(words); break;
    case kTimestamp: storeRelease(wordAt<uint64_t>(wide(words + 1)), gpu_.clock()); break;
    case kControlCaches:  // around each copy on RDNA
      if (gpu_.product.isRdna()) break;
      [[fallthrough]];
    default:
      throw QueueError(QueueError::kPacket, fmt::format("unknown command {:#010x}", words[0]));
  }
  return true;
}

bool SdmaQueue::tryToPass(const uint32_t* words) {
  if (const auto signal = watch_ ? signalOf(words) : std::nullopt)
    return watch_->tryToPass(*signal);
  const uint64_t address = wide(words + 1);
  if ((loadAcquire(wordAt<uint32_t>(address)) & words[4]) != words[3]) return false;
  // The high half of a signal's value is nearly always zero, so it tells nothing.
  const bool isHighHalf = address % alignof(amd_signal_t) == offsetof(amd_signal_t, value) + 4;
  if (watch_ && !isHighHalf) watch_->passWait();
  return true;
}

void SdmaQueue::add(const uint32_t* words) {
  if (const auto signal = watch_ ? signalOf(words) : std::nullopt) return watch_->complete(*signal);
  if (watch_) watch_->tellHost();
  std::atomic_ref(wordAt<uint64_t>(wide(words + 1))).fetch_add(wide(words + 3));
}

void SdmaQueue::executeCopy(const uint32_t* words) {
  ++gpu_.system.counters.sdmaCopies;
  if (watch_) watch_->beginCopy(gpu_.memory);
  if (operationOf(words) == kCopyLinear) {
    copy(wide(words + 5), wide(words + 3), bits(words[1], 0, 30) + 1);
  } else {
    copyRectangle(words);
  }
  if (watch_) watch_->endCopy();
}

void SdmaQueue::copyRectangle(const uint32_t* words) {
  const unsigned elementShift = bits(words[0], 29, 3);
  const Surface source(words + 1, elementShift);
  const Surface destination(words + 6, elementShift);
  const uint64_t width = (bits(words[11], 0, 14) + 1) << elementShift;
  for (uint64_t z = 0; z <= bits(words[12], 0, 11); ++z) {
    for (uint64_t y = 0; y <= bits(words[11], 16, 14); ++y) {
      copy(destination.row(y, z), source.row(y, z), width);
    }
  }
}

void SdmaQueue::copy(uint64_t destination, uint64_t source, uint64_t size) {
  bytesThisTurn_ += size;
  gpu_.system.counters.sdmaBytes += size;
  if (watch_) watch_->move(destination, source, size);
  for (uint64_t done = 0; done < size;) {
    const std::span from = bytesFrom(source + done);
    const std::span to = bytesFrom(destination + done);
    const uint64_t piece = std::min({size - done, from.size(), to.size()});
    memmove(to.data(), from.data(), piece);
    done += piece;
  }
}

std::span<std::byte> SdmaQueue::bytesFrom(uint64_t address) {
  const MappedRange range = gpu_.memory.find(address);
  if (range.size == 0) {
    throw MemoryFault(address,
                      fmt::format("the copy engine reached unmapped address {:#x}", address));
  }
  return std::span(range.host, range.size).subspan(address - range.address);
}

// Mappings are whole pages, so an aligned word lies inside one.
template <class T>
T& SdmaQueue::wordAt(uint64_t address) {
  return *reinterpret_cast<T*>(bytesFrom(address & ~(sizeof(T) - 1)).data());
}

}  // namespace hipshot::emulator
