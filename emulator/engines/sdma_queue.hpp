// One queue of the copy engine.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "engines/queue.hpp"
#include "strict/copy_watch.hpp"

namespace hipshot::emulator {

// Takes the commands that ROCr writes for gfx9 and gfx11. Its indices and doorbell count bytes, and
// never wrap.
class SdmaQueue final : public Queue {
 public:
  SdmaQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments);

  void watch() override;

 private:
  Activity advance(Turn turn) override;
  // ROCr has no channel for errors of this engine; whoever waits for the copy goes on waiting.
  void deliver(QueueError::Code /*code*/) override {}
  std::string position() const override;

  // No command straddles the end of the ring.
  const uint32_t* commandAt(uint64_t position) const {
    return &ring_[position / sizeof(uint32_t) % ring_.size()];
  }
  // The signal that the command waits for or completes, if it does.
  std::optional<strict::CopyWatch::Signal> signalOf(const uint32_t* words);
  // These are false if the command has to wait.
  bool execute(const uint32_t* words);
  bool tryToPass(const uint32_t* words);
  void add(const uint32_t* words);
  void executeCopy(const uint32_t* words);
  void copyRectangle(const uint32_t* words);
  void copy(uint64_t destination, uint64_t source, uint64_t size);
  // The rest of the mapping that holds `address`.
  std::span<std::byte> bytesFrom(uint64_t address);
  template <class T>
  T& wordAt(uint64_t address);

  const std::span<const uint32_t> ring_;
  uint64_t& publishedReadIndex_;
  uint64_t readIndex_ = 0;
  uint64_t bytesThisTurn_ = 0;
  std::optional<uint64_t> due_;  // of the copy at `readIndex_`, once that has been reached
  std::unique_ptr<strict::CopyWatch> watch_;  // in strict mode
};

}  // namespace hipshot::emulator
