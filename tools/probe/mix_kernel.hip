// The doctor's kernels.

#include "mix.hpp"

using namespace hipshot::tools::probe;

#define INLINE [[gnu::always_inline]] static __attribute__((device))

// It comes between reading and writing, so that whatever does not wait for the kernel gets ahead.
INLINE void dawdleBriefly(unsigned salt) {
  for (unsigned naps = salt % 4; naps != 0; --naps) __builtin_amdgcn_s_sleep(127);
}

INLINE void mixRow(unsigned* to, const unsigned* first, const unsigned* second, unsigned salt) {
  const unsigned block = __builtin_amdgcn_workgroup_id_x();
  const unsigned item = __builtin_amdgcn_workitem_id_x();
  const unsigned word = mixedWord(to, first, second, salt, block, item);
  dawdleBriefly(salt);
  to[block * kBlockSize + item] = word;
}

extern "C" __attribute__((global)) void mix(unsigned* to, const unsigned* first,
                                            const unsigned* second, unsigned salt) {
  mixRow(to, first, second, salt);
}

// No PM4 buffer can run it, so it shows whether firmware restores what a buffer has changed.
extern "C" __attribute__((global)) void mixThroughScratch(unsigned* to, const unsigned* first,
                                                          const unsigned* second, unsigned salt) {
  volatile unsigned salts[64];
  salts[salt % 64] = salt;
  mixRow(to, first, second, salts[salt % 64]);
}

// The same in three dimensions, with each word going through both ends of the LDS.
extern "C" __attribute__((global)) void mixInTiles(unsigned* to, const unsigned* first,
                                                   const unsigned* second, unsigned salt) {
  __attribute__((shared)) volatile unsigned fixed[kBlockSize];
  extern __attribute__((shared)) volatile unsigned sized[];
  const unsigned block =
      (__builtin_amdgcn_workgroup_id_x() * kTileSide + __builtin_amdgcn_workgroup_id_y()) *
          gridDepthFor(salt) +
      __builtin_amdgcn_workgroup_id_z();
  const unsigned item =
      (__builtin_amdgcn_workitem_id_z() * kTileSide + __builtin_amdgcn_workitem_id_y()) *
          kTileSide +
      __builtin_amdgcn_workitem_id_x();
  const unsigned fromEnd = sharedWordsFor(salt) - 1 - item;
  fixed[item] = mixedWord(to, first, second, salt, block, item);
  sized[fromEnd] = fixed[item];
  dawdleBriefly(salt);
  to[block * kBlockSize + item] = sized[fromEnd];
}

// Ends a round of a loop. It sets the condition as hipGraphSetConditional does.
extern "C" __attribute__((global)) void countDown(unsigned* roundsLeft, unsigned* condition) {
  __atomic_store_n(condition, --*roundsLeft, __ATOMIC_RELAXED);
}

// A nap is 8,128 clock cycles.
extern "C" __attribute__((global)) void dawdle(unsigned naps) {
  for (; naps != 0; --naps) __builtin_amdgcn_s_sleep(127);
}

// It gives up after about a tenth of a second, since a runtime may wait for it within a call.
extern "C" __attribute__((global)) void hold(const unsigned* isReleased) {
  for (unsigned naps = 25'000; naps != 0; --naps) {
    if (__atomic_load_n(isReleased, __ATOMIC_RELAXED) != 0) return;
    __builtin_amdgcn_s_sleep(127);
  }
}
