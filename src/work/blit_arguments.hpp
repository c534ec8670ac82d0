// What the host passes to the copy, fill and write kernels. The device compiler reads this file
// too, with no standard library.

#pragma once

namespace hipshot::work::blit {

using Size = unsigned long;

// Each work-item moves this many bytes at a time.
inline constexpr Size kChunkBytes = 16;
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

struct Write {
  Size address;
  Size value;
  Size bytes;  // 4 or 8
};

struct WriteArguments {
  Size count;
  const Write* writes;  // at the end of the same block
};

}  // namespace hipshot::work::blit
