#include "engines/sdma_queue.hpp"

#include <fmt/format.h>

#include <algorithm>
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
};

constexpr uint64_t kBytesPerTurn = 1 << 20;

uint64_t wide(const uint32_t* words) { return words[0] | uint64_t{words[1]} << 32; }

uint64_t bits(uint32_t word, unsigned lowest, unsigned count) {
  return (word >> lowest) & ((uint64_t{1} << count) - 1);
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
    : Queue(gpu, 0),
      ring_(require<uint32_t>(arguments.ring_base_address, arguments.ring_size / sizeof(uint32_t)),
            arguments.ring_size / sizeof(uint32_t)),
      publishedReadIndex_(*require<uint64_t>(arguments.read_pointer_address)) {
  if (gpu.system.checker) {
    watch_ = std::make_unique<strict::CopyWatch>(*gpu.system.checker, gpu.index, number());
  }
}

std::string SdmaQueue::position() const { return fmt::format("SDMA byte {}", readIndex_); }

Activity SdmaQueue::advance(Turn turn) {
  const uint64_t end = watch_ ? watch_->end() : readDoorbell();
  bytesThisTurn_ = 0;
  unsigned done = 0;
  for (; readIndex_ < end; ++done) {
    if (done == turn.packets || bytesThisTurn_ >= kBytesPerTurn) return Activity::Busy;
    if (watch_) watch_->reach(readIndex_);
    // No command straddles the end of the ring.
    const unsigned length = execute(&ring_[readIndex_ / sizeof(uint32_t) % ring_.size()]);
    if (length == 0) break;
    readIndex_ += length * sizeof(uint32_t);
    storeRelease(publishedReadIndex_, readIndex_);
  }
  return done == 0 ? Activity::Idle : Activity::Drained;
}

unsigned SdmaQueue::execute(const uint32_t* words) {
  switch (bits(words[0], 0, 16)) {
    case kNoOperation: return 1;
    case kCopyLinear: executeCopy(words); return 7;
    case kCopyRectangle: executeCopy(words); return 13;
    case kFence:
      if (watch_) watch_->signal();
      storeRelease(wordAt<uint32_t>(wide(words + 1)), words[3]);
      return 4;
    case kTrap: gpu_.system.events.fire(bits(words[1], 0, 28)); return 2;
    case kWaitForEquality: {
      const bool onMemory = bits(words[0], 31, 1) != 0;  // otherwise it flushes the BAR's cache
      const bool blocked =
          onMemory && (loadAcquire(wordAt<uint32_t>(wide(words + 1))) & words[4]) != words[3];
      if (watch_ && onMemory && !blocked) watch_->passWait();
      return blocked ? 0 : 6;
    }
    case kAtomicAdd:
      if (watch_) watch_->signal();
      std::atomic_ref(wordAt<uint64_t>(wide(words + 1))).fetch_add(wide(words + 3));
      return 8;
    case kTimestamp: storeRelease(wordAt<uint64_t>(wide(words + 1)), gpu_.clock()); return 3;
    default:
      throw QueueError(QueueError::kPacket, fmt::format("unknown command {:#010x}", words[0]));
  }
}

void SdmaQueue::executeCopy(const uint32_t* words) {
  ++gpu_.system.counters.sdmaCopies;
  if (watch_) watch_->beginCopy(gpu_.memory);
  if (bits(words[0], 0, 16) == kCopyLinear) {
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
