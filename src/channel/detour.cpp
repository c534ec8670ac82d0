#include "channel/detour.hpp"

namespace hipshot::channel {

Progress Detour::attempt() noexcept {
  if (start_ && !start_->isAwaitable()) return Progress::Stalled;
  packets_[packetCount_ - 1].setCompletion(end_->signal().handle());
  if (!tryEngine() && !backlog_.tryPublish(queue_, std::span(packets_).first(packetCount_))) {
    return Progress::Stalled;
  }
  end_->markPublished();
  return Progress::Done;
}

// Once it waits in line for the ring, it has to take that turn.
bool Detour::tryEngine() noexcept {
  if (!copy_ || backlog_.isInLine()) return false;
  const hsa_signal_t start = start_ ? start_->signal().handle() : hsa_signal_t{};
  onEngine_ = EngineCopy::tryToStart(
      *copy_, {{&start, start_ ? 1U : 0U}, end_->signal().handle(), start}, end_->timeline());
  return static_cast<bool>(onEngine_);
}

}  // namespace hipshot::channel
