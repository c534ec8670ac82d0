// Plain C++ that needs HIP's headers, hipshot's, and both kinds of symbol.

#include <hip/hip_runtime_api.h>
#include <hipshot/hipshot.h>

#include <cstdio>

int main() { std::printf("%s %s\n", hipshotVersion(), hipGetErrorName(hipSuccess)); }
