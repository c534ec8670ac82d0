// The library's own kernels. They are compiled with it, for every GPU that the compiler knows, and
// use neither HIP's headers nor the device libraries. AMD GPUs allow unaligned global accesses.

#include "work/blit_arguments.hpp"

#define DEVICE __attribute__((device, always_inline))
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, kMaxWorkgroupSize)))

using namespace hipshot::work::blit;

namespace {

using Vector = unsigned __attribute__((ext_vector_type(4)));
static_assert(sizeof(Vector) == kVectorBytes);

template <class T>
struct __attribute__((packed)) Unaligned {
  T value;
};

// Address space 1 is global memory, which is cheaper to reach than by a flat address.
template <class T>
DEVICE auto* at(const Side& side, Size x, Size y, Size z) {
  using Global = Unaligned<T> __attribute__((address_space(1)));
  return reinterpret_cast<Global*>(side.address + z * side.slicePitch + y * side.rowPitch + x);
}

// Calls move(T{}, x, y, z) for each piece of the box that falls to this work-item. The end of a row
// goes in the fewest pieces, so a word that someone polls changes at once.
template <class Move>
DEVICE void sweep(const Sweep& box, Move move) {
  const Size firstVector =
      __builtin_amdgcn_workgroup_id_x() * box.blockWidth + __builtin_amdgcn_workitem_id_x();
  const Size firstRow =
      __builtin_amdgcn_workgroup_id_y() * box.blockHeight + __builtin_amdgcn_workitem_id_y();
  const Size strideX = Size{box.blocks[0]} * box.blockWidth * kVectorBytes;
  const Size strideY = Size{box.blocks[1]} * box.blockHeight;
  for (Size z = __builtin_amdgcn_workgroup_id_z(); z < box.depth; z += box.blocks[2]) {
    for (Size y = firstRow; y < box.height; y += strideY) {
      Size x = firstVector * kVectorBytes;
      for (; x + kVectorBytes <= box.width; x += strideX) move(Vector{}, x, y, z);
      if (x >= box.width) continue;
      const auto movePiece = [&](auto piece) {
        if ((box.width & sizeof piece) == 0) return;
        move(piece, x, y, z);
        x += sizeof piece;
      };
      movePiece(0UL);
      movePiece(0U);
      movePiece(static_cast<unsigned short>(0));
      movePiece(static_cast<unsigned char>(0));
    }
  }
}

// What the word's writer did before is visible to all that follows.
DEVICE Size read(Size address, Size bytes) {
  return bytes == sizeof(Size)
             ? __atomic_load_n(reinterpret_cast<Size*>(address), __ATOMIC_ACQUIRE)
             : __atomic_load_n(reinterpret_cast<unsigned*>(address), __ATOMIC_ACQUIRE);
}

// Whoever sees the word, anywhere in the system, sees the earlier ones too.
DEVICE void write(const WordAccess& access) {
  if (access.bytes == sizeof(Size)) {
    __atomic_store_n(reinterpret_cast<Size*>(access.address), access.value, __ATOMIC_RELEASE);
  } else {
    __atomic_store_n(reinterpret_cast<unsigned*>(access.address), access.value, __ATOMIC_RELEASE);
  }
}

}  // namespace

// Only GPUs that have a global wave sync unit are given this one.
KERNEL void hipshotArmGridBarrier([[maybe_unused]] unsigned otherWorkgroups) {
#if __has_builtin(__builtin_amdgcn_ds_gws_init)
  __builtin_amdgcn_ds_gws_init(otherWorkgroups, 0);
#else
  __builtin_trap();
#endif
}

KERNEL void hipshotCopy(CopyArguments copy) {
  sweep(copy.sweep, [&]<class T>(T, Size x, Size y, Size z) {
    at<T>(copy.to, x, y, z)->value = at<T>(copy.from, x, y, z)->value;
  });
}

// One work-item copies one word that others may be writing.
KERNEL void hipshotPoll(CopyArguments copy) {
  const Size word = read(copy.from.address, copy.sweep.width);
  if (copy.sweep.width == sizeof(Size)) {
    at<Size>(copy.to, 0, 0, 0)->value = word;
  } else {
    at<unsigned>(copy.to, 0, 0, 0)->value = word;
  }
}

KERNEL void hipshotFill(FillArguments fill) {
  sweep(fill.sweep, [&]<class T>(T, Size x, Size y, Size z) {
    if constexpr (sizeof(T) == kVectorBytes) {
      at<T>(fill.to, x, y, z)->value = Vector(fill.pattern);
    } else {
      at<T>(fill.to, x, y, z)->value = static_cast<T>(Size{fill.pattern} << 32 | fill.pattern);
    }
  });
}

// These two take one work-item.
KERNEL void hipshotWrite(WordArguments batch) {
  for (Size i = 0; i < batch.count; ++i) write(batch.accesses[i]);
}

KERNEL void hipshotWait(WordArguments batch) {
  for (Size i = 0; i < batch.count; ++i) {
    const WordAccess access = batch.accesses[i];
    if (access.kind == WordAccess::Kind::Write) {
      write(access);
      continue;
    }
    while (!access.isSatisfiedBy(read(access.address, access.bytes))) __builtin_amdgcn_s_sleep(1);
  }
}
