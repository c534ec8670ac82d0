// HIP's types and prototypes. The library takes them through this file alone.

#pragma once

#define HIPSHOT_BUILDING_LIBRARY
#include <hip/hip_runtime_api.h>
#include <hipshot/conditional.h>

// HIP defines this as nothing for host compilers, which breaks the standard library's attributes.
#undef __noinline__
