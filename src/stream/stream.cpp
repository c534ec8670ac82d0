#include "stream/stream.hpp"

#include <mutex>

#include "base/handle_table.hpp"
#include "base/settings.hpp"
#include "base/utility.hpp"
#include "device/fault.hpp"
#include "stream/enqueue.hpp"

namespace hipshot::stream {

using channel::Channel;

struct NullStream {
  explicit NullStream(device::Device& device) : stream(device, hipStreamDefault, 0) {}
  Stream stream;
};

// By device. The mutex guards the making of one.
struct Stream::Companions {
  std::mutex mutex;
  std::array<std::atomic<Channel*>, device::Device::kMaxDevices> leased{};
};

// The streams that have handles.
struct Stream::All {
  FastMutex lock;
  IntrusiveList<Stream, &Stream::amongAll_> streams;
};

namespace {

constinit HandleTable<Stream, hipStream_t, HandleKind::Stream> handles;

// By device. Null until the null stream is first used, which many programs never do.
constinit std::array<std::atomic<Channel*>, device::Device::kMaxDevices> nullChannels{};

// Plain pointers, so that they stay usable in static destructors, which run after the main thread's
// own have.
constinit thread_local std::array<Stream*, device::Device::kMaxDevices> perThreadStreams{};

struct EndPerThreadStreams {
  ~EndPerThreadStreams() {
    if (device::belongsToParent()) return;  // Ending them would write to the parent's queues.
    for (Stream*& stream : perThreadStreams) {
      if (stream != nullptr) std::exchange(stream, nullptr)->destroy();
    }
  }
};

// Makes `waiter` follow `leader` if that has had work since `followedAt`. The count is updated
// afterwards, so that another thread cannot slip work in ahead of the wait.
void followNewWork(Channel& waiter, Channel& leader, std::atomic<uint64_t>& followedAt) {
  const uint64_t workCount = leader.workCount();
  if (workCount == followedAt.load(std::memory_order_acquire)) return;
  waiter.follow(leader);
  followedAt.store(workCount, std::memory_order_release);
}

// The channels with work that the null stream stands for but has not been put behind.
std::vector<Ref<Channel>> unfollowedBy(const Channel& null) {
  return Channel::busyOn(null.device(), [&null](const Channel& other) {
    return &other != &null && other.legacy.isBlocking &&
           other.workCount() != other.legacy.followedByNullAt;
  });
}

device::QueuePool::Kind queueKindOf(int priority) {
  using enum device::QueuePool::Kind;
  if (priority == 0) return Normal;
  return priority < 0 ? HighPriority : LowPriority;
}

}  // namespace

bool launchesBlock() {
  static const bool blocks = chosenSetting("HIP_LAUNCH_BLOCKING", {"0", "1"}) == 1 ||
                             chosenSetting("AMD_SERIALIZE_KERNEL", {"0", "1", "2", "3"}) > 0;
  return blocks;
}

Stream::Stream(device::Device& device, unsigned flags, int priority,
               std::optional<device::UnitMask> mask)
    : device_(device), flags_(flags), priority_(priority), mask_(std::move(mask)) {
  openChannel();
}

Stream::~Stream() { closeChannels(); }

Channel& Stream::openChannel() {
  using device::QueuePool;
  Channel::Lease lease = mask_ ? Channel::open(std::make_unique<QueuePool>(
                                     device_, QueuePool::Kind::Normal, mask_->forDriver()))
                               : Channel::open(QueuePool::of(device_, queueKindOf(priority_)));
  lease->streamNumber = number_;
  lease->legacy.isBlocking.store(isBlocking(), std::memory_order_relaxed);
  Channel* rival = nullptr;
  return channel_.compare_exchange_strong(rival, lease.get()) ? *lease.release() : *rival;
}

void Stream::closeChannels() noexcept {
  const Channel::Lease own(channel_.exchange(nullptr));
  if (const std::unique_ptr<Companions> companions{companions_.exchange(nullptr)}) {
    for (Channel* companion : companions->leased) const Channel::Lease closed(companion);
  }
}

Stream& Stream::registered(std::unique_ptr<Stream> stream) {
  static constinit std::atomic<uint32_t> lastNumber = 0;
  stream->channel().streamNumber = stream->number_ = ++lastNumber;
  auto& all = immortal<All>();
  stream->handle_ = handles.insert(stream.get());
  const std::scoped_lock lock(all.lock);
  all.streams.insert(*stream);
  return *stream.release();
}

Stream& Stream::create(device::Device& device, unsigned flags, int priority) {
  return registered(std::unique_ptr<Stream>(new Stream(device, flags, priority)));
}

Stream& Stream::createMasked(device::Device& device, const device::UnitMask& mask) {
  return registered(std::unique_ptr<Stream>(new Stream(device, hipStreamDefault, 0, mask)));
}

Stream* Stream::find(hipStream_t handle) { return handles.find(handle); }

Stream& Stream::nullOf(device::Device& device) {
  Stream& stream = device::stateOf<NullStream>(device).stream;
  std::atomic<Channel*>& known = nullChannels[device.ordinal];
  if (known.load(std::memory_order_acquire) == nullptr) known = &stream.channel();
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
  // After a fault nothing will finish, and the stream just goes.
  Channel* open = channel_;
  if (open != nullptr && (mask_ || Channel::areTooManyAbandoned()) &&
      device::firstFault() == nullptr) {
    open->synchronize();
  }
  if (Capture* capture = captured.capture) capture->lose(*this);
  handles.erase(handle_);
  auto& all = immortal<All>();
  std::unique_lock lock(all.lock);
  all.streams.remove(*this);
  lock.unlock();
  delete this;
}

void Stream::closeAllOf(device::Device& device) {
  auto& all = immortal<All>();
  const std::scoped_lock lock(all.lock);
  for (Stream& stream : all.streams) {
    if (&stream.device_ == &device) stream.closeChannels();
  }
}

void Stream::submit(const work::Operation& operation, bool waits) {
  if (Capture* capture = captured.capture) return capture->record(*this, operation);
  enqueue(operation, handle_, beginWork(),
          waits || (launchesBlock() && std::holds_alternative<work::KernelLaunch>(operation)));
}

Channel& Stream::companionOn(device::Device& device) {
  if (companions_ == nullptr) {
    auto made = std::make_unique<Companions>();
    if (Companions* rival = nullptr; companions_.compare_exchange_strong(rival, made.get())) {
      std::ignore = made.release();
    }
  }
  Companions& companions = *companions_;
  const std::scoped_lock lock(companions.mutex);
  std::atomic<Channel*>& companion = companions.leased[device.ordinal];
  if (companion == nullptr) {
    Channel::Lease lease = Channel::open(device::QueuePool::of(device));
    lease->streamNumber = number_;
    companion = lease.release();
  }
  return *companion;
}

void Stream::waitForRoomInCompanions() {
  for (Channel* companion : std::span(companions_.load()->leased).first(device::all().size())) {
    if (companion != nullptr) companion->waitForRoom();
  }
}

void Stream::followLegacyWork(Channel& own) {
  if (isNull()) {
    if (const auto check = checkNullStreamWork.load(std::memory_order_relaxed)) check(device_);
    for (const Ref<Channel>& other : unfollowedBy(own)) {
      followNewWork(own, *other, other->legacy.followedByNullAt);
    }
  } else if (Channel* null = nullChannels[device_.ordinal].load(std::memory_order_acquire)) {
    followNewWork(own, *null, own.legacy.followedNullAt);
  }
}

// The host asks the streams that the null stream stands for directly: a wait in its queue would
// finish later than they do.
void Stream::synchronize() {
  Channel& own = channel();
  if (isNull()) Channel::synchronize(unfollowedBy(own));
  own.synchronize();
}

bool Stream::query() {
  Channel& own = channel();
  return own.query() &&
         (!isNull() || std::ranges::all_of(unfollowedBy(own), [](const Ref<Channel>& other) {
           return other->query();
         }));
}

}  // namespace hipshot::stream
