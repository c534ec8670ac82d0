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
