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
