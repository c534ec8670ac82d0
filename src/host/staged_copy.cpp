#include "host/staged_copy.hpp"

#include <optional>
#include <utility>

#include "base/settings.hpp"
#include "memory/pinned_pages.hpp"

namespace hipshot::host {
namespace {

using channel::Channel;
using channel::StagingBuffer;
using work::Copy;
using work::Extent;
using work::Reach;
using work::Region;

// A piece that a GPU is moving. It is waited for at the latest when it goes, so that a copy which
// fails half way lets go of no memory that is still in use.
class PieceInFlight {
 public:
  PieceInFlight() = default;
  PieceInFlight(const Copy& piece, Channel& channel) : channel_(&channel) {
    const work::Operation operation = piece;
    end_ = channel.submit(operation, work::routeOf(operation), /*awaited=*/true);
  }
  PieceInFlight(PieceInFlight&& other) noexcept { *this = std::move(other); }
  PieceInFlight& operator=(PieceInFlight&& other) noexcept {
    std::swap(channel_, other.channel_);
    std::swap(end_, other.end_);
    return *this;
  }
  ~PieceInFlight() {
    try {
      wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the GPU has faulted.
    }
  }

  void wait() {
    if (channel_ != nullptr) channel_->wait(end_);
    channel_ = nullptr;
  }

 private:
  Channel* channel_ = nullptr;
  Channel::Completion end_;
};

// Whoever can reach one side of a staged copy: the CPU, the copy's GPU, or the memory's owner.
class Carrier {
 public:
  Carrier(const Region& side, Channel& ofCopy) {
    if (side.reach == Reach::Foreign) {
      lease_ = Channel::open(device::QueuePool::of(device::at(side.owner)));
    }
    if (side.reach != Reach::Pageable) channel_ = lease_ ? lease_.get() : &ofCopy;
  }

  bool isCpu() const { return channel_ == nullptr; }

  PieceInFlight start(Region to, Region from, const Extent& extent) const {
    if (isCpu()) {
      work::copyOnCpu(to, from, extent);
      return {};
    }
    for (Region* side : {&to, &from}) {
      if (side->reach == Reach::Foreign) side->reach = Reach::Local;
    }
    return {{&channel_->device(), to, from, extent}, *channel_};
  }

 private:
  Channel::Lease lease_;
  Channel* channel_ = nullptr;
};

// Calls `visit` with copies of at most `mostBytes` that tile the whole one.
template <class Visit>
void forEachPiece(const Copy& copy, size_t mostBytes, Visit visit) {
  const Extent& whole = copy.extent;
  const size_t width = std::min(whole.width, mostBytes);
  const size_t height = std::min(whole.height, mostBytes / width);
  const size_t depth = std::min(whole.depth, mostBytes / (width * height));
  for (size_t z = 0; z < whole.depth; z += depth) {
    for (size_t y = 0; y < whole.height; y += height) {
      for (size_t x = 0; x < whole.width; x += width) {
        Copy piece = copy;
        piece.to.address = copy.to.at(x, y, z);
        piece.from.address = copy.from.at(x, y, z);
        piece.extent = {std::min(width, whole.width - x), std::min(height, whole.height - y),
                        std::min(depth, whole.depth - z)};
        visit(piece);
      }
    }
  }
}

// One buffer is filled while the other is emptied.
void copyThroughBuffers(const Copy& copy, Channel& channel) {
  const size_t bufferBytes = std::min(copy.extent.bytes(), StagingBuffer::kMostBytes);
  const std::array buffers = {StagingBuffer(*copy.device, bufferBytes),
                              StagingBuffer(*copy.device, bufferBytes)};
  const Carrier in(copy.from, channel);
  const Carrier out(copy.to, channel);

  struct Piece {
    Region to;
    Region staged;
    Extent extent;
    size_t buffer;
    PieceInFlight arrival;
  };
  std::array<PieceInFlight, 2> emptied;
  const auto deliver = [&](Piece& piece) {
    piece.arrival.wait();
    emptied[piece.buffer] = out.start(piece.to, piece.staged, piece.extent);
  };

  // A GPU is given the next piece to fetch before the last one is delivered, so that both overlap.
  std::optional<Piece> fetching;
  size_t buffer = 0;
  forEachPiece(copy, bufferBytes, [&](const Copy& part) {
    buffer ^= 1;
    emptied[buffer].wait();
    const Region staged = Region::packed(buffers[buffer].address(), part.extent, Reach::Mapped);
    Piece piece = {part.to, staged, part.extent, buffer, in.start(staged, part.from, part.extent)};
    if (in.isCpu()) return deliver(piece);
    if (fetching) deliver(*fetching);
    fetching = std::move(piece);
  });
  if (fetching) deliver(*fetching);
  for (PieceInFlight& piece : emptied) piece.wait();
}

// As on stock, a copy of more than 1 MiB is, or of as many as GPU_PINNED_MIN_XFER_SIZE says. An APU
// stages far faster than it pins. Pinning would also pay for the gaps between rows.
bool isWorthPinning(const Copy& copy) {
  static const std::optional<size_t> mebibytes =
      numberSetting("GPU_PINNED_MIN_XFER_SIZE", 0, SIZE_MAX >> 20);
  const bool isFromHost = copy.from.reach == Reach::Pageable;
  const Region& onHost = isFromHost ? copy.from : copy.to;
  const size_t bytes = copy.extent.bytes();
  return bytes > mebibytes.value_or(1) << 20 && (mebibytes || !copy.device->isApu) &&
         onHost.reach == Reach::Pageable && (isFromHost ? copy.to : copy.from).isMappedForGpu() &&
         onHost.spanOf(copy.extent) <= 2 * bytes;
}

// The GPU moves one piece while the driver pins the next.
void copyByPinning(const Copy& copy, Channel& channel) {
  constexpr size_t kPieceBytes = size_t{32} << 20;
  memory::PinnedPages moving;
  PieceInFlight moved;
  forEachPiece(copy, kPieceBytes, [&](Copy piece) {
    Region& onHost = piece.from.reach == Reach::Pageable ? piece.from : piece.to;
    memory::PinnedPages pinned(onHost.address, onHost.spanOf(piece.extent), channel.device());
    if (pinned.address() == nullptr) return copyThroughBuffers(piece, channel);
    onHost.address = pinned.address();
    onHost.reach = Reach::Mapped;
    PieceInFlight next(piece, channel);
    moved.wait();
    moved = std::move(next);
    moving = std::move(pinned);
  });
  moved.wait();
}

}  // namespace

bool canUpload(const Copy& copy) {
  // A larger one would spend longer on getting its buffers than on waiting for two.
  constexpr size_t kMostBytes = 16 * StagingBuffer::kMostBytes;
  return copy.from.reach == Reach::Pageable && copy.to.isMappedForGpu() &&
         copy.extent.bytes() <= kMostBytes && !isWorthPinning(copy);
}

Channel::Completion upload(const Copy& copy, Channel& channel) {
  if (copy.extent.bytes() <= StagingBuffer::kMostBytes) return channel.upload(copy);
  Channel::Completion end;
  forEachPiece(copy, StagingBuffer::kMostBytes,
               [&](const Copy& piece) { end = channel.upload(piece); });
  return end;
}

void copyInStages(const Copy& copy, Channel& channel) {
  isWorthPinning(copy) ? copyByPinning(copy, channel) : copyThroughBuffers(copy, channel);
}

}  // namespace hipshot::host
