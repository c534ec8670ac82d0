// One queue of the copy engine.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "engines/queue.hpp"
#include "strict/copy_watch.hpp"

namespace hipshot::emulator {

// Takes the commands that ROCr writes for gfx9. Its indices and doorbell count bytes, and never
// wrap.
class SdmaQueue final : public Queue {
 public:
  SdmaQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments);

  void watch() override { watch_->notePublished(readDoorbell()); }

 private:
  Activity advance(Turn turn) override;
  // ROCr has no channel for errors of this engine; whoever waits for the copy goes on waiting.
  void deliver(QueueError::Code /*code*/) override {}
  std::string position() const override;

  // Returns the command's length in words, or 0 if it has to wait.
  unsigned execute(const uint32_t* words);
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
  std::unique_ptr<strict::CopyWatch> watch_;  // in strict mode
};

}  // namespace hipshot::emulator
