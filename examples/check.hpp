#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

// Ends the program if a HIP call fails.
#define CHECK(call)                                                    \
  do {                                                                 \
    if (const hipError_t error = (call); error != hipSuccess) {        \
      std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorName(error)); \
      std::exit(EXIT_FAILURE);                                         \
    }                                                                  \
  } while (false)
