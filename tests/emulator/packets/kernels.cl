// Kernels for the tests of the command processor.

kernel void store(global uint* word, uint value) { *word = value; }

// Moves a word on, so that a chain of these shows the order in which they ran.
kernel void copyWord(global uint* words, uint from) { words[from + 1] = words[from]; }

kernel void countGroups(global atomic_uint* count, uint unused) {
  if (__builtin_amdgcn_workitem_id_x() == 0) {
    __opencl_atomic_fetch_add(count, 1, memory_order_relaxed, memory_scope_device);
  }
}

kernel void spinUntil(global volatile uint* word, uint value) {
  while (*word != value) {
  }
}

kernel void useScratch(global uint* word, uint index) {
  volatile uint squares[32];
  for (uint i = 0; i < 32; ++i) squares[i] = i * i;
  *word = squares[index];
}

kernel void trap(global uint* unused, uint alsoUnused) { __builtin_trap(); }

kernel void storeByte(global uchar* bytes, uint index) { bytes[index] = index + 1; }

// Writes word 0, and then sets word 1 for awaitFlag.
kernel void storeThenFlag(global uint* words, uint value) {
  words[0] = value;
  __opencl_atomic_store((global atomic_uint*)&words[1], 1, memory_order_release,
                        memory_scope_device);
}

kernel void awaitFlag(global uint* words, uint unused) {
  while (__opencl_atomic_load((global atomic_uint*)&words[1], memory_order_acquire,
                              memory_scope_device) == 0) {
  }
  words[2] = words[0];
}

// Writes a word of data, and then releases `value` to a word of the system's: a header, a doorbell
// or a signal.
kernel void storeThenRelease(global ulong* addresses, uint value) {
  *(global uint*)addresses[0] = 7;
  __opencl_atomic_store((global atomic_uint*)addresses[1], value, memory_order_release,
                        memory_scope_all_svm_devices);
}

// Sets word `mine`, which is 0 or 1, and then waits for the other of the two.
kernel void flagThenAwait(global atomic_uint* words, uint mine) {
  __opencl_atomic_store(&words[mine], 1, memory_order_release, memory_scope_all_svm_devices);
  while (__opencl_atomic_load(&words[1 - mine], memory_order_acquire,
                              memory_scope_all_svm_devices) == 0) {
  }
}

// Streams word 0 into word 1, as a collective reads its input. In these two, the work-item's id keeps
// the compiler from using a scalar load.
kernel void streamWord(global uint* words, uint unused) {
  words[1] = __builtin_nontemporal_load(words + __builtin_amdgcn_workitem_id_x());
}

// awaitFlag as RCCL's low-latency protocols do it.
kernel void streamUntilFlag(global uint* words, uint unused) {
  global uint* flag = words + 1 + __builtin_amdgcn_workitem_id_x();
  while (__builtin_nontemporal_load(flag) == 0) __asm__ volatile("" ::: "memory");
  words[2] = words[0];
}

// A wave fills the first KiB with the number of each round in turn, 16 bytes for each lane.
kernel void storeRounds(global volatile uint4* lines, uint rounds) {
  for (uint round = 1; round <= rounds; ++round) lines[__builtin_amdgcn_workitem_id_x()] = round;
}

// Watches the first KiB being filled like that, and counts after it each load that saw a word newer
// than the one before it, or half of an 8-byte word.
kernel void countTornLoads(global volatile uint4* lines, uint rounds) {
  const uint lane = __builtin_amdgcn_workitem_id_x();
  uint torn = 0;
  for (uint round = 0; round < rounds; ++round) {
    const uint4 seen = lines[lane];
    const uint before = __builtin_amdgcn_ds_bpermute(lane == 0 ? 0 : (lane - 1) * 4, seen.w);
    torn += seen.x != seen.y || seen.z != seen.w || seen.z > seen.y || (lane > 0 && seen.x > before);
    ((global volatile uint*)(lines + 64))[lane] = torn;
  }
}

#ifdef __gfx942__
typedef struct {
  float2 floats;
  uint packed;
  uint random;
  float2 widenedPair;  // these are the results
  float widened;
  uint narrowed;
  uint narrowedStochastically;
} Conversion;

#define CONVERT(type)                                                                          \
  kernel void convert_##type(global Conversion* all, uint count) {                             \
    for (global Conversion* c = all; c != all + count; ++c) {                                  \
      c->widenedPair = __builtin_amdgcn_cvt_pk_f32_##type(c->packed, true);                    \
      c->widened = __builtin_amdgcn_cvt_f32_##type(c->packed, 1);                              \
      c->narrowed = __builtin_amdgcn_cvt_pk_##type##_f32(c->floats.x, c->floats.y, c->packed,  \
                                                         true);                                \
      c->narrowedStochastically =                                                              \
          __builtin_amdgcn_cvt_sr_##type##_f32(c->floats.x, c->random, c->packed, 2);          \
    }                                                                                          \
  }
CONVERT(fp8)
CONVERT(bf8)
#endif
