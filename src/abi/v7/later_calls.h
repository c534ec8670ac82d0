/* The prototypes of the calls that came after HIP 7.1 and that the library implements, for headers
 * that lack them. It is C as well as C++, since the tests' sweep reads it. */

#pragma once

#include <hip/hip_runtime_api.h>

#undef __noinline__

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-redundant-declaration) */
hipError_t hipGetProcAddress_spt(const char* symbol, void** pfn, int hipVersion, uint64_t flags,
                                 hipDriverProcAddressQueryResult* symbolStatus);
hipError_t hipInitDevice(int device, unsigned deviceFlags, unsigned flags);
hipError_t hipStreamCopyAttributes(hipStream_t dst, hipStream_t src);

hipError_t hipGraphGetId(hipGraph_t graph, unsigned* id);
hipError_t hipGraphExecGetId(hipGraphExec_t exec, unsigned* id);
hipError_t hipGraphNodeGetLocalId(hipGraphNode_t node, unsigned* id);
hipError_t hipGraphNodeGetToolsId(hipGraphNode_t node, unsigned long long* id);

hipError_t hipKernelGetAttribute(int* value, hipFunction_attribute attribute, hipKernel_t kernel,
                                 hipDevice_t device);
hipError_t hipKernelGetFunction(hipFunction_t* function, hipKernel_t kernel);
hipError_t hipKernelGetLibrary(hipLibrary_t* library, hipKernel_t kernel);
hipError_t hipKernelGetName(const char** name, hipKernel_t kernel);
hipError_t hipKernelGetParamInfo(hipKernel_t kernel, size_t index, size_t* offset, size_t* size);
hipError_t hipKernelSetAttribute(hipFunction_attribute attribute, int value, hipKernel_t kernel,
                                 hipDevice_t device);
hipError_t hipKernelSetAttributeForDevice(hipKernel_t kernel, hipFuncAttribute attribute, int value,
                                          int device);
hipError_t hipKernelSetCacheConfig(hipKernel_t kernel, hipFuncCache_t preference,
                                   hipDevice_t device);
hipError_t hipOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, const void* f, int numBlocks,
                                                    int blockSize);

hipError_t hipLibraryEnumerateKernels(hipKernel_t* kernels, unsigned room, hipLibrary_t library);
hipError_t hipLibraryGetGlobal(void** address, size_t* bytes, hipLibrary_t library,
                               const char* name);
hipError_t hipLibraryGetManaged(void** address, size_t* bytes, hipLibrary_t library,
                                const char* name);
hipError_t hipLibraryGetModule(hipModule_t* module, hipLibrary_t library);
hipError_t hipModuleEnumerateFunctions(hipFunction_t* functions, unsigned room, hipModule_t module);

hipError_t hipMemGetDefaultMemPool(hipMemPool_t* pool, hipMemLocation* location,
                                   hipMemAllocationType type);
hipError_t hipMemGetMemPool(hipMemPool_t* pool, hipMemLocation* location,
                            hipMemAllocationType type);
hipError_t hipMemSetMemPool(hipMemLocation* location, hipMemAllocationType type, hipMemPool_t pool);
hipError_t hipMemPrefetchBatchAsync(void** ranges, size_t* sizes, size_t count,
                                    hipMemLocation* locations, size_t* locationIdxs,
                                    size_t locationCount, unsigned long long flags,
                                    hipStream_t stream);
/* NOLINTEND(readability-redundant-declaration) */

#ifdef __cplusplus
}
#endif
