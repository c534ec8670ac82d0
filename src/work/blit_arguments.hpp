// What the host passes to the copy, fill and word kernels. The device compiler reads this file
// too, with no standard library.

#pragma once

namespace hipshot::work::blit {

using Size = unsigned long;

// Each work-item moves this many bytes at a time.
inline constexpr Size kVectorBytes = 16;
inline constexpr unsigned kMaxWorkgroupSize = 256;

struct Side {
  Size address;
  Size rowPitch;
  Size slicePitch;
};

// The grid strides over the box along each axis. Its shape is passed here, which spares each node
// the 256 bytes of hidden arguments.
struct Sweep {
  Size width;  // bytes
  Size height;
  Size depth;
  unsigned blocks[3];
  unsigned short blockWidth;
  unsigned short blockHeight;
};

struct CopyArguments {
  Sweep sweep;
  Side to;
  Side from;
};

struct FillArguments {
  Sweep sweep;
  Side to;
  unsigned pattern;  // four bytes of the result, from the start of a row
};

struct WordAccess {
  enum class Kind : unsigned { Write, WaitGte, WaitEq, WaitAnd, WaitNor };

  // Whether a wait is over.
  constexpr bool isSatisfiedBy(Size word) const {
    const Size width = ~Size{0} >> (64 - 8 * bytes);
    const Size bits = mask & width;
    switch (kind) {
      case Kind::WaitGte: return (word & bits) >= (value & width);
      case Kind::WaitEq: return (word & bits) == (value & width);
      case Kind::WaitAnd: return (word & bits & value) != 0;
      case Kind::WaitNor: return (~(word | value) & bits) != 0;
      case Kind::Write: break;
    }
    return true;
  }

  Size address;
  Size value;
  Size mask;
  unsigned bytes;  // 4 or 8
  Kind kind;
};

struct WordArguments {
  Size count;
  const WordAccess* accesses;  // at the end of the same block
};

}  // namespace hipshot::work::blit
