// Everything that an instruction can read or change.
#pragma once

#include <cstring>
#include <optional>

#include "address_space.hpp"
#include "instruction.hpp"
#include "poll_detector.hpp"

namespace hipshot::emulator::shader {

class Code;

// One counter of the global wave sync, the barrier between workgroups. It outlives launches: a
// runtime sets it with a kernel of its own before a cooperative launch.
struct GridBarrier {
  U32 stillToWait = 0;  // the wave that arrives after that many releases them all
  U32 releases = 0;
};
using GridBarriers = std::array<GridBarrier, 64>;

// As on hardware, registers and memory start with whatever their last user left.
struct Wave {
  enum class State : U8 { kReady, kAsleep, kAtBarrier, kEnded };

  // While an instruction executes, this is already the one after it.
  Instruction* pc = nullptr;
  State state = State::kEnded;
  U32 size = kLanes;
  U64 allLanes = kAllLanes;
  U32 mode = 0;
  U32 hardwareId = 0;

  Code* code = nullptr;
  AddressSpace* memory = nullptr;
  GridBarriers* gridBarriers = nullptr;
  std::optional<U32> releasesOnArrival;  // while it waits at a grid barrier
  PollDetector polls;
  MappedRange lds;
  MappedRange scratch;  // lane 0's; each further lane's lies scratchStride higher on the host
  U64 scratchStride = 0;

  U32 scalars[256];
  Lanes vectors[512];

  template <class T>
  T scalar(U32 index) const {
    T value;
    std::memcpy(&value, &scalars[index], sizeof value);
    return value;
  }
  template <class T>
  void setScalar(U32 index, T value) {
    std::memcpy(&scalars[index], &value, sizeof value);
  }
  // A scalar or constant operand; an absent one is zero.
  template <class T>
  T read(const Operand& operand) const {
    return operand.kind == Operand::Kind::kScalar ? scalar<T>(operand.index)
                                                  : static_cast<T>(operand.constant);
  }
  // In a wave of 32, a mask is one register, and the next one is free for other uses.
  U64 laneMask(U32 index) const { return scalar<U64>(index) & allLanes; }
  void setLaneMask(U32 index, U64 mask) {
    if (size == kLanes) return setScalar(index, mask);
    scalars[index] = static_cast<U32>(mask);
  }
  U64 exec() const { return laneMask(kExec); }
  // A wave that reads a clock is probably waiting for it, so it lets others run.
  U64 readClock() {
    state = State::kAsleep;
    return memory->machine().clock();
  }
  // Lane 0 if none is active.
  U32 firstActiveLane() const { return std::countr_zero(exec()) % kLanes; }
};

}  // namespace hipshot::emulator::shader
