// What the publisher kernel reads. The device compiler reads this file too, with no standard
// library.

#pragma once

namespace hipshot::publication::script {

using Size = unsigned long;

inline constexpr unsigned kWorkItems = 64;
inline constexpr unsigned kRings = 4;

struct Instruction {
  enum class Kind : unsigned {
    Publish,  // the `count` packets at `address`, on `lane`
    Yield,    // Stop, and go on with the next instruction behind the packets that `lane` has.
    Arm,      // the signals whose value words are the `count` pointers at `address`
    Select,   // Skip as many instructions as the word at `address` says, and `count` at most.
    Jump,     // by `count` instructions from the next
    Stop,
  };

  Kind kind;
  unsigned lane;
  const void* address;
  long count;
};

// A ring that only the publisher writes to.
struct Ring {
  void* slots;
  Size size;
  Size* writeIndex;
  const Size* readIndex;
  Size* doorbell;
};

// The queues on which the publisher runs the graphs of one normal queue, one graph at a time.
struct Annex {
  struct Arguments {
    Annex* annex;
    const Instruction* start;  // null to go on where the last dispatch yielded
  };

  alignas(64) Size resumePacket[8];  // dispatches the publisher with `resumeArguments`
  alignas(64) Arguments resumeArguments;
  Ring rings[kRings];  // by lane
  // Null unless the publisher has yielded. A dispatch sets it as its last act, so it also keeps
  // two from overlapping.
  const Instruction* resumeAt;
};

}  // namespace hipshot::publication::script
