#pragma once

#include <vector>

#include "channel/commands.hpp"
#include "channel/condition.hpp"
#include "publication/publisher_script.hpp"

namespace hipshot::publication {

// Turns a graph's batches, given in order, into instructions.
class ScriptWriter {
 public:
  using Instruction = script::Instruction;

  // `mostPackets` is how many one dispatch of the kernel may publish, unless they are one stage.
  ScriptWriter(size_t batchCount, int64_t* const* signalValues, size_t mostPackets)
      : signalValues_(signalValues), mostPackets_(mostPackets), places_(batchCount) {}

  void arm(uint32_t first, uint32_t count) {
    if (count != 0)
      add(Instruction::Kind::Arm, 0, static_cast<const void*>(signalValues_ + first), count);
  }

  void beginBatch(size_t position) {
    position_ = position;
    places_[position].instruction = std::ssize(script_);
    published_ = std::max(published_, places_[position].publishedBefore);
  }

  void beginStage(size_t packets) {
    if (published_ != 0 && published_ + packets > mostPackets_) yield(0);
    published_ += packets;
  }

  void publish(uint32_t lane, const void* packets, uint32_t count) {
    add(Instruction::Kind::Publish, lane, packets, count);
  }

  void branch(const channel::Branch& branch, uint32_t lane) {
    if (branch.conditional) {
      yield(lane);
      arm(branch.firstRearmed, branch.rearmedCount);
      add(Instruction::Kind::Select, 0,
          std::get<work::Conditional>(branch.conditional->operation()).condition->word(),
          std::ssize(branch.targets) - 1);
    }
    for (const int32_t distance : branch.targets) {
      const ptrdiff_t target = static_cast<ptrdiff_t>(position_) + distance;
      places_[target].publishedBefore = std::max(places_[target].publishedBefore, published_);
      add(Instruction::Kind::Jump, 0, nullptr, target);
    }
    published_ = 0;
  }

  std::vector<Instruction> finish() && {
    add(Instruction::Kind::Stop, 0, nullptr, 0);
    for (ptrdiff_t i = 0; i < std::ssize(script_); ++i) {
      Instruction& jump = script_[i];
      if (jump.kind == Instruction::Kind::Jump)
        jump.count = places_[jump.count].instruction - i - 1;
    }
    return std::move(script_);
  }

 private:
  struct Place {
    ptrdiff_t instruction = 0;
    size_t publishedBefore = 0;  // the most, by a dispatch that jumps here
  };

  void add(Instruction::Kind kind, uint32_t lane, const void* address, ptrdiff_t count) {
    script_.push_back({kind, lane, address, count});
  }

  void yield(uint32_t lane) {
    add(Instruction::Kind::Yield, lane, nullptr, 0);
    published_ = 0;
  }

  int64_t* const* signalValues_;
  const size_t mostPackets_;
  std::vector<Place> places_;  // by batch
  std::vector<Instruction> script_;
  size_t position_ = 0;
  size_t published_ = 0;  // the most since the last yield
};

}  // namespace hipshot::publication
