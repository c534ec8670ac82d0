// An AQL queue in strict mode.
#pragma once

#include <array>
#include <exception>
#include <list>
#include <memory>
#include <optional>
#include <random>

#include "engines/command_processor.hpp"
#include "strict/checker.hpp"
#include "strict/patience.hpp"

namespace hipshot::emulator {

// Takes every liberty that its packets allow, and tells the checker what they do guarantee.
//
// A packet is published, then begun, and then, in either order, finished and consumed. Publishing,
// beginning and consuming go in ring order. A packet that starts a PM4 buffer is published as all
// of its steps, and has begun when the last has.
class HostileQueue final : public CommandProcessor {
 public:
  HostileQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments);
  ~HostileQueue() override;

  void makeCooperative() override { mustAdvanceIndexLast_ = false; }
  void watch() override;

 private:
  // Memory that must not change from a packet's publication to its completion.
  struct Frozen {
    const char* what = nullptr;
    uint64_t address = 0;
    uint64_t size = 0;
    std::optional<size_t> hash;  // none if it is not mapped
  };

  struct Published {
    Command command{};
    uint64_t index = 0;
    bool endsPacket = true;
    std::exception_ptr error;  // it is invalid, which stops the queue in its turn
    std::shared_ptr<const strict::Knowledge> hostKnowledge;
    std::array<Frozen, 3> frozen;
    strict::Signals::User user;
  };

  // Runs one packet at a time, as one strand.
  struct Lane {
    Lane(Gpu& gpu, unsigned strand) : pipe(gpu), strand(strand) {}

    Pipe pipe;
    const unsigned strand;
    strict::Actor actor;
    std::list<Published> running;  // none or one
  };

  HostileQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments, uint64_t firstIndex);

  Activity advance(Turn turn) override;
  std::string position() const override;

  void watchDoorbell();
  void watchWriteIndex();
  void admit(const Packet& packet);
  Published& admit(const Command& command);
  bool tryToBegin();
  bool isReady(const Published& packet);
  Lane& laneAt(size_t index);
  Lane* pickBusyLane();
  Activity run(Lane& lane, uint64_t instructions);
  void retire(Lane& lane);
  void consumeBegunSlots();
  void lookAt(uint64_t signal);
  std::optional<size_t> hashOf(const Frozen& frozen);
  void checkFrozen(const Published& packet);
  strict::Site siteOf(std::string_view name, uint64_t index) const;
  bool oneIn(unsigned chances) { return random_() % chances == 0; }

  strict::Checker& checker_;
  std::mt19937_64 random_;
  const uint64_t firstIndex_;

  // Each is one past the last packet that has got so far.
  uint64_t published_;
  uint64_t announced_;  // by the highest doorbell value seen
  uint64_t covered_;    // by the write index
  uint64_t begun_;
  uint64_t consumed_;
  uint64_t position_;  // the packet in hand, for messages

  std::deque<Packet> unconsumed_;  // as they were when published
  std::list<Published> waiting_;   // published and not begun
  std::vector<std::unique_ptr<Lane>> lanes_;
  size_t latestLane_ = 0;
  strict::Knowledge atLatestStart_;  // packets start in order, so the next one knows this too

  uint64_t lastDoorbell_;
  bool obeysDoorbell_ = true;
  bool doorbellIsBroken_ = false;
  strict::Patience withDoorbell_;

  bool mustAdvanceIndexLast_;
  bool hasProgramsKernels_ = false;       // so it is not one of ROCr's own queues
  std::optional<uint64_t> coveredEarly_;  // a packet that was covered before it was published
  strict::Patience withWriteIndex_;

  strict::Patience withSignals_;
};

}  // namespace hipshot::emulator
