// Publishing a launch on the thread that makes it, for a tool that tells launches apart that way.

#include "channel/channel.hpp"
#include "channel/host_wait.hpp"

namespace hipshot::channel {

// The launch may wait for something that the program does only after the call has returned. So the
// caller gives up after a while, and nobody waits again until the backlog has been seen empty.
template <class IsDone>
bool Channel::CallersTurn::waitUntil(IsDone isDone) noexcept {
  constexpr std::chrono::seconds kPatience{1};
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (Backoff backoff;; backoff.pause()) {
    const std::scoped_lock lock(channel_.lock_);
    if (isDone()) {
      channel_.hasOutlastedCaller_ = false;
      return true;
    }
    if (channel_.hasOutlastedCaller_ || std::chrono::steady_clock::now() > deadline) {
      channel_.hasOutlastedCaller_ = true;
      return false;
    }
  }
}

// Earlier work is left to the pump, or the tool would count it to this launch.
Channel::CallersTurn::CallersTurn(Channel& channel) noexcept
    : channel_(channel), isTaken_(waitUntil([this] { return channel_.backlog_.tryReserve(); })) {}

Channel::CallersTurn::~CallersTurn() {
  if (!isTaken_) return;
  const bool isPublished =
      waitUntil([this] { return channel_.backlog_.drain() == Progress::Done; });
  const std::scoped_lock lock(channel_.lock_);
  channel_.backlog_.endReservation();
  if (!isPublished) pump::wake();
}

}  // namespace hipshot::channel
