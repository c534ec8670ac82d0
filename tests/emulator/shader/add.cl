kernel void add(global const float* a, global const float* b, global float* sums, int count) {
  const int index = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
  if (index < count) sums[index] = a[index] + b[index];
}
