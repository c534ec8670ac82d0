#include "stream/stream.hpp"

#include "base/handle_table.hpp"
#include "base/settings.hpp"
#include "channel/cooperative.hpp"
#include "channel/event.hpp"
#include "channel/host_work.hpp"

namespace hipshot::stream {

struct NullStream {
  explicit NullStream(device::Device& device) : stream(device.queues, hipStreamDefault, 0) {}
  Stream stream;
};

namespace {

constinit HandleTable<Stream, hipStream_t, HandleKind::Stream> handles;

// By device. Null until the null stream is first used, which many programs never do.
constinit std::array<std::atomic<channel::PooledChannel*>, device::Device::kMaxDevices>
    nullChannels{};

// Plain pointers, so that they stay usable in static destructors, which run after the main thread's
// own have.
constinit thread_local std::array<Stream*, device::Device::kMaxDevices> perThreadStreams{};

struct EndPerThreadStreams {
  ~EndPerThreadStreams() {
    for (Stream*& stream : perThreadStreams) {
      if (stream != nullptr) std::exchange(stream, nullptr)->destroy();
    }
  }
};

// Makes `waiter` follow `leader` if that has had work since `followedAt`. The count is updated
// afterwards, so that another thread cannot slip work in ahead of the wait.
void followNewWork(channel::Channel& waiter, channel::PooledChannel& leader,
                   std::atomic<uint64_t>& followedAt) {
  const uint64_t submissions = leader.legacySubmissions.load(std::memory_order_acquire);
  if (submissions == followedAt.load(std::memory_order_acquire)) return;
  waiter.follow(leader);
  followedAt.store(submissions, std::memory_order_release);
}

// Visits the channels with work that the null stream stands for but has not been put behind. The
// host asks those directly: a wait in the null stream's queue would finish later than they do.
template <class Visit>
void forEachUnfollowed(const channel::PooledChannel& null, Visit visit) {
  for (channel::PooledChannel* other = channel::newestChannel(null.device()); other;
       other = other->older) {
    if (other != &null && other->legacySubmissions != other->followedByNullAt) visit(*other);
  }
}

// The program may reuse pageable memory as soon as the call returns, so these cannot be deferred.
channel::Point copyNow(const work::Copy& copy, channel::Channel& channel, bool wait) {
  const bool fromPageable = copy.from.reach == work::Reach::Pageable;
  if (fromPageable && copy.to.reach == work::Reach::Pageable) {
    channel.synchronize();
    channel::runOnHost(copy, channel);
    return {};
  }
  // A host call in the backlog may be about to write the source.
  if ((fromPageable && channel.hasBacklog()) || copy.from.reach == work::Reach::Foreign ||
      copy.to.reach == work::Reach::Foreign) {
    channel.synchronize();
  }
  if (fromPageable && copy.to.isMappedForGpu() &&
      copy.extent.width * copy.extent.height * copy.extent.depth <=
          channel::Channel::kMaxInlineData) {
    return channel.dispatchWithData(copy, wait);
  }
  channel::copyInStages(copy, channel);
  return {};
}

// Returns the operation's end if `wait` is set and it has not finished yet.
channel::Point enqueue(const work::Operation& operation, hipStream_t stream,
                       channel::Channel& channel, bool wait) {
  const work::Route route = work::routeOf(operation);
  switch (route.kind) {
    case work::Route::Kind::Nothing:
    case work::Route::Kind::Branch: break;
    case work::Route::Kind::Dispatch:
      if (!route.followsRelease) return channel.dispatch(operation, wait);
      channel.dispatchAfterRelease(operation);
      break;
    case work::Route::Kind::CooperativeDispatch:
      channel::takeCooperativeTurn(channel, device::DeviceSet::of(route.device),
                                   [&] { channel.dispatchCooperative(operation); });
      break;
    case work::Route::Kind::Host:
      if (work::copiesPageable(operation))
        return copyNow(std::get<work::Copy>(operation), channel, wait);
      channel.callOnHost(work::Work::create(operation));
      break;
    case work::Route::Kind::EventRecord: {
      channel::Event& event = *std::get<work::EventRecord>(operation).event;
      event.setMarker(channel.record(event.releaseScope()), stream);
      break;
    }
    case work::Route::Kind::EventWait:
      if (const Ref<channel::Marker> marker =
              std::get<work::EventWait>(operation).event->marker()) {
        channel.waitFor(marker);
      }
      break;
  }
  return wait ? channel.settle() : channel::Point{};
}

}  // namespace

bool launchesBlock() {
  static const bool blocks = chosenSetting("HIP_LAUNCH_BLOCKING", {"0", "1"}) == 1 ||
                             chosenSetting("AMD_SERIALIZE_KERNEL", {"0", "1", "2", "3"}) > 0;
  return blocks;
}

Stream::Stream(device::QueuePool& pool, unsigned flags, int priority)
    : channel_(channel::leaseChannel(pool)), flags_(flags), priority_(priority) {}

Stream& Stream::registered(std::unique_ptr<Stream> stream) {
  stream->handle_ = handles.insert(stream.get());
  return *stream.release();
}

Stream& Stream::create(device::Device& device, unsigned flags, int priority) {
  using enum device::QueuePool::Kind;
  auto kind = Normal;
  if (priority != 0) kind = priority < 0 ? HighPriority : LowPriority;
  return registered(
      std::unique_ptr<Stream>(new Stream(device::QueuePool::of(device, kind), flags, priority)));
}

Stream& Stream::createMasked(device::Device& device, const device::UnitMask& mask) {
  device::QueuePool::Masked queues = device::QueuePool::lendMasked(device, mask.forDriver());
  std::unique_ptr<Stream> stream(new Stream(*queues, hipStreamDefault, 0));
  stream->ownQueues_ = std::move(queues);
  stream->mask_ = mask;
  return registered(std::move(stream));
}

Stream* Stream::find(hipStream_t handle) { return handles.find(handle); }

Stream& Stream::nullOf(device::Device& device) {
  Stream& stream = device::stateOf<NullStream>(device).stream;
  std::atomic<channel::PooledChannel*>& known = nullChannels[device.ordinal];
  if (known.load(std::memory_order_acquire) == nullptr) known = stream.channel_.get();
  return stream;
}

Stream& Stream::perThreadOf(device::Device& device) {
  Stream*& stream = perThreadStreams[device.ordinal];
  if (stream == nullptr) {
    thread_local const EndPerThreadStreams atThreadExit;
    stream = &create(device, hipStreamDefault, 0);
  }
  return *stream;
}

void Stream::destroy() {
  if (ownQueues_) channel_->synchronize();
  if (Capture* capture = captured.capture) capture->lose(*this);
  handles.erase(handle_);
  delete this;
}

void Stream::submit(const work::Operation& operation, bool wait) {
  if (Capture* capture = captured.capture) return capture->record(*this, operation);
  wait = wait || (launchesBlock() && std::holds_alternative<work::KernelLaunch>(operation));
  channel::Point end;
  withChannel([&](channel::Channel& channel) { end = enqueue(operation, handle_, channel, wait); });
  end.wait();
}

channel::Channel& Stream::companionOn(device::Device& device) {
  const std::scoped_lock lock(companionsMutex_);
  channel::ChannelLease& companion = companions_[device.ordinal];
  if (!companion) companion = channel::leaseChannel(device);
  return *companion;
}

void Stream::followLegacyWork() {
  if (isNull()) {
    for (channel::PooledChannel* other = channel::newestChannel(device()); other != nullptr;
         other = other->older) {
      if (other != channel_.get()) followNewWork(*channel_, *other, other->followedByNullAt);
    }
  } else if (channel::PooledChannel* null =
                 nullChannels[device().ordinal].load(std::memory_order_acquire)) {
    followNewWork(*channel_, *null, channel_->followedNullAt);
  }
}

void Stream::synchronize() {
  if (isNull()) {
    // All are asked before any is waited for, so that the round trips overlap.
    forEachUnfollowed(*channel_, [](channel::Channel& other) { other.settle(); });
    forEachUnfollowed(*channel_, [](channel::Channel& other) { other.synchronize(); });
  }
  channel_->synchronize();
}

bool Stream::query() {
  bool finished = channel_->query();
  if (isNull()) {
    forEachUnfollowed(*channel_,
                      [&](channel::Channel& other) { finished = finished && other.query(); });
  }
  return finished;
}

}  // namespace hipshot::stream
