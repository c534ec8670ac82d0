#include "channel/host_work.hpp"

#include <cstring>
#include <list>
#include <optional>
#include <utility>

#include "base/utility.hpp"
#include "channel/channel_pool.hpp"
#include "channel/cooperative.hpp"
#include "code/code_object.hpp"
#include "memory/pinned_pages.hpp"
#include "work/lowering.hpp"

namespace hipshot::channel {
namespace {

std::byte* addressIn(const work::Region& region, size_t x, size_t y, size_t z) {
  return region.address + z * region.slicePitch + y * region.rowPitch + x;
}

template <class Visit>
void forEachRow(const work::Extent& extent, Visit visit) {
  for (size_t z = 0; z < extent.depth; ++z) {
    for (size_t y = 0; y < extent.height; ++y) visit(y, z);
  }
}

// Two pinned buffers that every GPU can reach: one is filled while the other is emptied.
class Staging {
 public:
  static constexpr size_t kBufferBytes = size_t{1} << 20;

  explicit Staging(device::Device& device) : spare_(device::stateOf<Spare>(device)) {
    std::unique_lock lock(spare_.mutex);
    if (spare_.buffers.empty()) {
      lock.unlock();
      memory_.push_back(
          device::allocateRaw(device.hostPools.fineGrained, 2 * kBufferBytes, device::allAgents()));
    } else {
      memory_.splice(memory_.end(), spare_.buffers, spare_.buffers.begin());
    }
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    const std::scoped_lock lock(spare_.mutex);
    spare_.buffers.splice(spare_.buffers.begin(), memory_);
  }

  work::Region buffer(size_t which, const work::Extent& extent) const {
    return {memory_.front().get() + which * kBufferBytes, extent.width,
            extent.width * extent.height, work::Reach::Mapped};
  }

 private:
  struct Spare {
    explicit Spare(device::Device& /*device*/) {}
    std::mutex mutex;
    std::list<device::RawMemory> buffers;
  };

  Spare& spare_;
  std::list<device::RawMemory> memory_;
};

// Whoever can reach one side of a staged copy: the CPU, the copy's GPU, or the memory's owner.
class Mover {
 public:
  Mover(const work::Region& side, Channel& ofCopy) {
    if (side.reach == work::Reach::Foreign) lease_ = leaseChannel(device::at(side.owner));
    if (side.reach != work::Reach::Pageable) channel_ = lease_ ? lease_.get() : &ofCopy;
  }

  bool isCpu() const { return channel_ == nullptr; }

  Point start(work::Region to, work::Region from, const work::Extent& extent) const {
    if (isCpu()) {
      copyOnCpu(to, from, extent);
      return {};
    }
    for (work::Region* side : {&to, &from}) {
      if (side->reach == work::Reach::Foreign) side->reach = work::Reach::Local;
    }
    return channel_->dispatch(work::Copy{&channel_->device(), to, from, extent}, true);
  }

 private:
  ChannelLease lease_;
  Channel* channel_ = nullptr;
};

// Calls `visit` with copies of at most `mostBytes` that tile the whole one.
template <class Visit>
void forEachPiece(const work::Copy& copy, size_t mostBytes, Visit visit) {
  const work::Extent& whole = copy.extent;
  const size_t width = std::min(whole.width, mostBytes);
  const size_t height = std::min(whole.height, mostBytes / width);
  const size_t depth = std::min(whole.depth, mostBytes / (width * height));
  for (size_t z = 0; z < whole.depth; z += depth) {
    for (size_t y = 0; y < whole.height; y += height) {
      for (size_t x = 0; x < whole.width; x += width) {
        work::Copy piece = copy;
        piece.to.address = addressIn(copy.to, x, y, z);
        piece.from.address = addressIn(copy.from, x, y, z);
        piece.extent = {std::min(width, whole.width - x), std::min(height, whole.height - y),
                        std::min(depth, whole.depth - z)};
        visit(piece);
      }
    }
  }
}

void copyThroughBuffers(const work::Copy& copy, Channel& channel) {
  const Staging staging(*copy.device);
  const Mover in(copy.from, channel);
  const Mover out(copy.to, channel);

  struct Piece {
    work::Region to;
    work::Extent extent;
    size_t buffer;
    Point arrival;
  };
  std::array<Point, 2> emptied;
  const auto deliver = [&](const Piece& piece) {
    piece.arrival.wait();
    emptied[piece.buffer] =
        out.start(piece.to, staging.buffer(piece.buffer, piece.extent), piece.extent);
  };

  // A GPU is given the next piece to fetch before the last one is delivered, so that both overlap.
  std::optional<Piece> fetching;
  size_t buffer = 0;
  forEachPiece(copy, Staging::kBufferBytes, [&](const work::Copy& part) {
    buffer ^= 1;
    emptied[buffer].wait();
    const Piece piece = {part.to, part.extent, buffer,
                         in.start(staging.buffer(buffer, part.extent), part.from, part.extent)};
    if (in.isCpu()) return deliver(piece);
    if (fetching) deliver(*fetching);
    fetching = piece;
  });
  if (fetching) deliver(*fetching);
  for (const Point& point : emptied) point.wait();
}

size_t spanOf(const work::Region& region, const work::Extent& extent) {
  return addressIn(region, extent.width, extent.height - 1, extent.depth - 1) - region.address;
}

// As on stock, more than one buffer's worth is. Pinning would also pay for the gaps between rows.
bool isWorthPinning(const work::Copy& copy) {
  const bool isFromHost = copy.from.reach == work::Reach::Pageable;
  const work::Region& onHost = isFromHost ? copy.from : copy.to;
  const size_t bytes = copy.extent.width * copy.extent.height * copy.extent.depth;
  return bytes > Staging::kBufferBytes && onHost.reach == work::Reach::Pageable &&
         (isFromHost ? copy.to : copy.from).isMappedForGpu() &&
         spanOf(onHost, copy.extent) <= 2 * bytes;
}

// The GPU moves one piece while the driver pins the next.
void copyByPinning(const work::Copy& copy, Channel& channel) {
  constexpr size_t kPieceBytes = size_t{32} << 20;
  memory::PinnedPages moving;
  Point moved;
  forEachPiece(copy, kPieceBytes, [&](work::Copy piece) {
    work::Region& onHost = piece.from.reach == work::Reach::Pageable ? piece.from : piece.to;
    memory::PinnedPages pinned(onHost.address, spanOf(onHost, piece.extent), channel.device());
    if (pinned.address() == nullptr) return copyThroughBuffers(piece, channel);
    onHost.address = pinned.address();
    onHost.reach = work::Reach::Mapped;
    std::exchange(moved, channel.dispatch(piece, true)).wait();
    moving = std::move(pinned);
  });
  moved.wait();
}

void run(const work::Copy& copy, const Channel& client) {
  if (copy.to.reach == work::Reach::Pageable && copy.from.reach == work::Reach::Pageable) {
    return copyOnCpu(copy.to, copy.from, copy.extent);
  }
  copyInStages(copy, *leaseChannelFor(client, *copy.device));
}

void run(work::Fill fill, const Channel& client) {
  if (fill.to.reach == work::Reach::Foreign) {
    fill.device = &device::at(fill.to.owner);
    fill.to.reach = work::Reach::Local;
    return leaseChannelFor(client, *fill.device)->dispatch(fill, true).wait();
  }
  const uint32_t pattern = work::patternOf(fill);
  forEachRow(fill.extent, [&](size_t y, size_t z) {
    for (size_t x = 0; x < fill.extent.width; x += fill.elementBytes) {
      std::memcpy(addressIn(fill.to, x, y, z), &pattern, fill.elementBytes);
    }
  });
}

void run(const work::KernelLaunch& given, const Channel& client) {
  runAndPrint(given, [&](const work::KernelLaunch& launch) {
    if (launch.cooperative) return runCooperativeGrid(launch);
    leaseChannelFor(client, *launch.kernel->device)->dispatch(launch, true).wait();
  });
}

bool isSatisfied(const work::WordAccess& wait, uint64_t word) {
  const uint64_t width = ~uint64_t{0} >> (64 - 8 * wait.bytes);
  const uint64_t mask = wait.mask & width;
  const uint64_t value = wait.value & width;
  switch (wait.kind) {
    case work::WordAccess::Kind::WaitGte: return (word & mask) >= value;
    case work::WordAccess::Kind::WaitEq: return (word & mask) == value;
    case work::WordAccess::Kind::WaitAnd: return (word & mask & value) != 0;
    case work::WordAccess::Kind::WaitNor: return (~(word | value) & mask) != 0;
    case work::WordAccess::Kind::Write: break;
  }
  return true;
}

void run(const work::WordAccesses& words, const Channel& client) {
  for (const work::WordAccess& access : words.accesses) {
    uint64_t word = access.value;
    const work::Region local = {.address = reinterpret_cast<std::byte*>(&word),
                                .reach = work::Reach::Pageable};
    if (access.kind == work::WordAccess::Kind::Write) {
      run(work::Copy{words.device, access.word, local, {access.bytes}}, client);
      continue;
    }
    work::Region polled = access.word;
    polled.isPolled = true;
    for (Backoff backoff(true);; backoff.pause()) {
      word = 0;
      run(work::Copy{words.device, local, polled, {access.bytes}}, client);
      if (observe(isSatisfied(access, word))) break;
    }
  }
}

}  // namespace

void copyOnCpu(const work::Region& to, const work::Region& from, const work::Extent& extent) {
  forEachRow(extent, [&](size_t y, size_t z) {
    std::memmove(addressIn(to, 0, y, z), addressIn(from, 0, y, z), extent.width);
  });
}

void runOnHost(const work::Operation& operation, const Channel& client) {
  std::visit(Overloaded{
                 [](const work::HostCall& call) { call.function(call.data); },
                 [&](const work::KernelLaunch& launch) { run(launch, client); },
                 [&](const work::Copy& copy) { run(copy, client); },
                 [&](const work::Fill& fill) { run(fill, client); },
                 [&](const work::WordAccesses& words) { run(words, client); },
                 [](const auto&) { fail(hipErrorUnknown, "this operation is not for the host"); },
             },
             operation);
}

void runAndPrint(work::KernelLaunch launch,
                 const std::function<void(const work::KernelLaunch&)>& finish) {
  const code::Kernel& kernel = *launch.kernel;
  if (!kernel.printsToBuffer) return finish(launch);
  const code::PrintfBuffer output(*kernel.device);
  const code::LaunchExtras extras = {.printfBuffer = output.address()};
  launch.extras = &extras;
  finish(launch);
  output.print(kernel.owner.printfFormats());
}

void copyInStages(const work::Copy& copy, Channel& channel) {
  isWorthPinning(copy) ? copyByPinning(copy, channel) : copyThroughBuffers(copy, channel);
}

}  // namespace hipshot::channel
