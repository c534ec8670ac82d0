#include "channel/shared_event.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/random.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "base/futex.hpp"
#include "base/utility.hpp"
#include "channel/host_wait.hpp"

namespace hipshot::channel {
namespace {

constexpr std::string_view kPrefix = "/hipshot-event-";

// The shared memory that this process has created, which must not outlast it.
class CreatedNames {
 public:
  CreatedNames() {
    std::atexit([] { immortal<CreatedNames>().unlinkAll(); });
  }

  void add(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    creators_[name] = getpid();
  }

  bool has(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const auto found = creators_.find(name);
    return found != creators_.end() && found->second == getpid();
  }

  // A forked child leaves its parent's alone.
  void unlink(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const auto entry = creators_.extract(name);
    if (entry && entry.mapped() == getpid()) shm_unlink(name.c_str());
  }

 private:
  void unlinkAll() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, creator] : creators_) {
      if (creator == getpid()) shm_unlink(name.c_str());
    }
  }

  std::mutex mutex_;
  std::map<std::string, pid_t> creators_;
};

}  // namespace

// Records of different streams are reached in any order, so each has a slot.
struct SharedEvent::Records {
  static constexpr uint64_t kSlots = 4095;

  std::atomic<uint64_t> latest;
  std::array<std::atomic<uint64_t>, kSlots> reached;
  std::atomic<uint32_t> changes;  // of `reached`, for waiters to sleep on
};

SharedEvent::SharedEvent() {
  uint64_t unique = 0;
  require(getrandom(&unique, sizeof unique, 0) > 0, hipErrorUnknown, "cannot name the event");
  name_ = fmt::format("{}{:x}", kPrefix, unique);
  immortal<CreatedNames>().add(name_);
  map(O_CREAT | O_EXCL);
}

SharedEvent::SharedEvent(const hipIpcEventHandle_t& handle)
    : name_(handle.reserved, strnlen(handle.reserved, sizeof handle.reserved)) {
  require(name_.starts_with(kPrefix), "that is not a handle of a shared event");
  require(!immortal<CreatedNames>().has(name_), hipErrorInvalidContext,
          "the process that made a handle cannot open it");
  map(0);
}

SharedEvent::~SharedEvent() {
  munmap(records_, sizeof(Records));
  immortal<CreatedNames>().unlink(name_);
}

void SharedEvent::map(int flags) {
  const int file = shm_open(name_.c_str(), O_RDWR | flags, S_IRUSR | S_IWUSR);
  void* address = file >= 0 && ftruncate(file, sizeof(Records)) == 0
                      ? mmap(nullptr, sizeof(Records), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                      : MAP_FAILED;
  const int error = errno;
  close(file);
  if (address == MAP_FAILED) {
    fail(flags == 0 ? hipErrorInvalidValue : hipErrorOutOfMemory,
         fmt::format("cannot map the event's shared memory: {}", strerror(error)));
  }
  records_ = static_cast<Records*>(address);
}

hipIpcEventHandle_t SharedEvent::handle() const {
  hipIpcEventHandle_t handle{};
  name_.copy(handle.reserved, sizeof handle.reserved);
  return handle;
}

uint64_t SharedEvent::latestRecord() const { return records_->latest; }

uint64_t SharedEvent::addRecord() {
  const uint64_t record = ++records_->latest;
  if (record > Records::kSlots) waitFor(record - Records::kSlots);
  return record;
}

void SharedEvent::markReached(uint64_t record) {
  records_->reached[record % Records::kSlots] = record;
  ++records_->changes;
  futex::wake(records_->changes);
}

bool SharedEvent::hasReached(uint64_t record) const {
  return records_->reached[record % Records::kSlots] >= record;
}

void SharedEvent::waitFor(uint64_t record) const {
  for (Backoff backoff;;) {
    const uint32_t changes = records_->changes;
    if (observe(hasReached(record))) return;
    futex::sleepWhile(records_->changes, changes, backoff.nextSleep());
  }
}

}  // namespace hipshot::channel
