// A decoded instruction: the function that executes it, and its operands ready for that function.
#pragma once

#include <array>
#include <memory>

#include "lanes.hpp"

namespace hipshot::emulator::shader {

struct Wave;
struct Instruction;
struct LaneOperands;

using Handler = void (*)(Wave&, const Instruction&);
using LaneKernel = void (*)(const LaneOperands&);

// Scalar registers by their operand code on gfx9. SCC is kept at its code too, so it reads like the
// others.
inline constexpr U16 kVcc = 106;
inline constexpr U16 kM0 = 124;
inline constexpr U16 kExec = 126;
inline constexpr U16 kScc = 253;
// Takes what RDNA writes to its null register, which can be 16 words.
inline constexpr U16 kDiscard = 224;
// The operand code of v0, and the place of a0 in the vector register file.
inline constexpr U16 kFirstVectorCode = 256;
inline constexpr U16 kFirstAccumulator = 256;

// kFlag is one bit per lane, held in one or two scalar registers.
enum class Type : U8 { kNone, kFlag, kInt16, kInt32, kInt64, kHalf, kFloat, kDouble };

constexpr bool isFloating(Type type) { return type >= Type::kHalf; }
constexpr bool isNarrow(Type type) { return type == Type::kInt16 || type == Type::kHalf; }
constexpr bool isWide(Type type) { return type == Type::kInt64 || type == Type::kDouble; }

template <class T>
constexpr Type typeOf() {
  if constexpr (std::is_same_v<T, bool>) return Type::kFlag;
  if constexpr (std::is_same_v<T, Half>) return Type::kHalf;
  if constexpr (std::is_same_v<T, float>) return Type::kFloat;
  if constexpr (std::is_same_v<T, double>) return Type::kDouble;
  if constexpr (!std::is_integral_v<T>) return Type::kNone;
  return sizeof(T) == 8 ? Type::kInt64 : sizeof(T) == 4 ? Type::kInt32 : Type::kInt16;
}

// A result with a second, one-bit result: SCC or a lane's carry.
template <class T>
struct Flagged {
  T value;
  bool flag;
};

struct Operand {
  enum class Kind : U8 { kNone, kVector, kScalar, kConstant };

  Kind kind = Kind::kNone;
  Type type = Type::kNone;
  U16 index = 0;

  // Only vector arithmetic has modifiers. A source applies them in this order.
  bool modified = false;  // any of them is in use
  U8 shift = 0;           // the part of the word that is read or written
  U8 width = 32;
  bool signExtended = false;
  bool preservesRest = false;  // results only
  bool widensHalf = false;     // sources only: the part is a half, to be read as a float
  bool absolute = false;
  bool negated = false;
  bool flushed = false;  // a subnormal becomes zero

  U64 constant = 0;

  explicit operator bool() const { return kind != Kind::kNone; }

  static Operand vector(U32 index, Type type = Type::kInt32) {
    return {.kind = Kind::kVector, .type = type, .index = static_cast<U16>(index)};
  }
  static Operand scalar(U32 index, Type type = Type::kInt32) {
    return {.kind = Kind::kScalar, .type = type, .index = static_cast<U16>(index)};
  }
  static Operand immediate(U64 value, Type type = Type::kInt32) {
    return {.kind = Kind::kConstant, .type = type, .constant = value};
  }
};

// Which lane each lane reads, as DPP and the permutations of RDNA have it.
struct LaneShuffle {
  std::array<I8, kLanes> from{};  // negative where there is none
  U64 enabled = kAllLanes;        // the lanes that may be written
  bool readsInactive = false;     // otherwise an inactive lane counts as none
  bool missingIsZero = false;     // otherwise a lane that has none to read is not written
};

// How a memory instruction forms each lane's address, before its offset is added.
enum class Addressing : U8 {
  kFlat,     // a 64-bit vector
  kBased,    // a 64-bit scalar plus a 32-bit vector
  kLds,      // a 32-bit vector
  kScratch,  // a 32-bit scalar plus a 32-bit vector, in the work-item's stack
  kBuffer,   // through a descriptor: the private segment's, or a raw buffer's
};

// Bits of the MODE register.
inline constexpr U32 kModeRounding = 0xf;
inline constexpr U32 kModeFloatSubnormals = 0x30;
inline constexpr U32 kModeIndexing = 1U << 27;

struct Instruction {
  Handler execute = nullptr;  // null until the first wave arrives
  Instruction* next = nullptr;
  Instruction* target = nullptr;  // of a branch
  U64 address = 0;

  std::array<Operand, 4> sources;
  Operand result;

  // Vector arithmetic.
  LaneKernel kernel = nullptr;
  Operand flagResult;
  U8 sourceCount = 0;
  bool writesExec = false;
  bool clamps = false;
  float scale = 1;
  std::shared_ptr<const LaneShuffle> shuffle;  // of source 0
  std::unique_ptr<Instruction> partner;  // the upper half of a packed operation, or a dual's second

  // Memory. The sources are data; the address is formed from these.
  Addressing addressing = Addressing::kFlat;
  Operand vectorAddress;
  Operand scalarAddress;
  Operand scalarOffset;
  std::array<I32, 4> offsets{};  // of the two accesses in LDS, or of each word in a buffer
  bool isNontemporal = false;    // it passes the caches by, but is no atomic or volatile access

  // Images. The scalar address is the descriptor, and the sources from 1 on are the coordinates.
  U8 channelMask = 0;
  bool namesLayer = false;
};

}  // namespace hipshot::emulator::shader
