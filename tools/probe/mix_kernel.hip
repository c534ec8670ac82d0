// The doctor's kernels.

#include "mix.hpp"

using namespace hipshot::tools::probe;

// It dawdles for some microseconds between reading and writing, so that whatever does not wait for
// it gets ahead.
[[gnu::always_inline]] static __attribute__((device)) void mixRow(unsigned* to,
                                                                  const unsigned* first,
                                                                  const unsigned* second,
                                                                  unsigned salt) {
  const unsigned index =
      __builtin_amdgcn_workgroup_id_x() * kBlockSize + __builtin_amdgcn_workitem_id_x();
  const unsigned word = mixedWord(first, second, salt, index);
  for (unsigned naps = salt % 4; naps != 0; --naps) __builtin_amdgcn_s_sleep(127);
  to[index] = word;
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
