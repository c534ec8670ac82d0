/* The prototypes of the exports, for C and C++. */

#pragma once

#include <hip/hip_runtime_api.h>
#include <hipshot/hipshot.h>

#undef __noinline__

#if HIP_VERSION_MAJOR >= 7
#include "src/abi/v7/later_calls.h"
#endif

#ifndef __cplusplus
/* hip/hip_ext.h, which declares it, is for C++ alone. */
hipError_t hipExtModuleLaunchKernel(hipFunction_t f, uint32_t globalX, uint32_t globalY,
                                    uint32_t globalZ, uint32_t localX, uint32_t localY,
                                    uint32_t localZ, size_t sharedMemBytes, hipStream_t hStream,
                                    void** kernelParams, void** extra, hipEvent_t startEvent,
                                    hipEvent_t stopEvent, uint32_t flags);

/* hipshot/conditional.h looks it up at run time. */
hipError_t hipGraphConditionalHandleCreate(unsigned long long* handle, hipGraph_t graph,
                                           unsigned int defaultValue, unsigned int flags);
#endif
