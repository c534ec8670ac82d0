// The live objects that a trial's arguments refer to. Each is destroyed with the trial, if the call
// has left it.

#pragma once

#include "prototypes.h"
#include "trial.hpp"

namespace sweep {

inline constexpr size_t kMemoryBytes = size_t{64} * 1024;
inline constexpr size_t kArraySide = 16;
inline constexpr hipChannelFormatDesc kOneByte = {8, 0, 0, 0, hipChannelFormatKindUnsigned};
inline constexpr hipMemLocation kFirstGpu = {hipMemLocationTypeDevice, 0};

// Each has kMemoryBytes.
enum class Memory : uint8_t {
  Device,
  Pinned,
  Managed,
  Pooled,
  Reserved,
  Mapped,
  Registered,
  Plain
};
inline constexpr size_t kKindsOfMemory = 8;
void* makeMemory(Trial& trial, Memory kind);
void* freedMemory();
int exportedMemory(Trial& trial);  // a file descriptor
hipExternalMemory_t importedMemory(Trial& trial);

const void* kernelStub();  // It takes one pointer.
const void* variableSymbol();
textureReference* textureSymbol();
const void* moduleImage();
const char* modulePath();
inline constexpr const char* kModuleKernel = "greet";
inline constexpr const char* kModuleVariable = "table";
inline constexpr const char* kModuleManagedVariable = "shared";

// Other handles belong to calls that are not supported.
template <class Handle>
inline constexpr bool kIsHandle = false;
template <class Handle>
Handle makeNew(Trial& trial);

#define HANDLE(Type)                            \
  template <>                                   \
  inline constexpr bool kIsHandle<Type> = true; \
  template <>                                   \
  Type makeNew<Type>(Trial&);
HANDLE(hipArray_t)
HANDLE(hipCtx_t)
HANDLE(hipEvent_t)
HANDLE(hipFunction_t)
HANDLE(hipGraph_t)
HANDLE(hipGraphExec_t)
HANDLE(hipGraphNode_t)
HANDLE(hipLinkState_t)
HANDLE(hipMemGenericAllocationHandle_t)
HANDLE(hipMemPool_t)
HANDLE(hipModule_t)
HANDLE(hipStream_t)
HANDLE(hipSurfaceObject_t)
HANDLE(hipTextureObject_t)
HANDLE(hipUserObject_t)
#if HIP_VERSION_MAJOR >= 7
HANDLE(hipKernel_t)
HANDLE(hipLibrary_t)
#endif
#undef HANDLE

// The trial's graph has a node of each type, and its exec is made from that graph.
template <class Handle>
Handle live(Trial& trial) {
  return trial.shared(makeNew<Handle>);
}
hipGraphNode_t anyNode(Trial& trial);
hipGraph_t graphOfOneKernel(Trial& trial);
hipGraph_t clonedGraph(Trial& trial);
void* graphAllocation(Trial& trial);
hipStream_t capturingStream(Trial& trial);
hipCtx_t contextOf(int device);

// Of an object that has just been destroyed.
template <class Handle>
Handle dead() {
  Trial past("", {});
  return live<Handle>(past);
}

// Makes the calls that must come before the trial's.
void prepare(Trial& trial);

// Undoes what a call may have done to the thread and the GPUs.
void restoreDefaults();

}  // namespace sweep
