/* Conditional graph nodes, in CUDA's shape under HIP's names. docs/conditional-nodes.md has the
 * rules. A program that includes this header links to AMD's runtime as before, and can ask
 * hipshotHasConditionalNodes() when it runs. */

#ifndef HIPSHOT_CONDITIONAL_H
#define HIPSHOT_CONDITIONAL_H

#include <hip/hip_runtime_api.h>

/* NOLINTBEGIN(modernize-*): this header is C. */

/* Its low bits are the address of the word that holds the condition. */
typedef unsigned long long hipGraphConditionalHandle;
#define HIPSHOT_CONDITION_ADDRESS_BITS 48

typedef enum hipGraphConditionalHandleFlags {
  hipGraphCondAssignDefault = 1 /* Each launch starts with the default value. */
} hipGraphConditionalHandleFlags;

typedef enum hipGraphConditionalNodeType {
  hipGraphCondTypeIf = 0,    /* Body 0 if the value is not zero; else body 1, if there are two. */
  hipGraphCondTypeWhile = 1, /* Its one body, for as long as the value is not zero. */
  hipGraphCondTypeSwitch = 2 /* The body with that number, if there is one. */
} hipGraphConditionalNodeType;

typedef struct hipConditionalNodeParams {
  hipGraphConditionalHandle handle;
  hipGraphConditionalNodeType type;
  unsigned int size;       /* the number of bodies */
  hipGraph_t* phGraph_out; /* receives the bodies, which last as long as the node */
} hipConditionalNodeParams;

/* Far from the values that AMD gives out, and so outside the range of HIP's enumeration. */
#define HIPSHOT_NODE_TYPE_CONDITIONAL 128

#ifdef __cplusplus
/* C++ has no constant outside an enumeration's range. This one can still be assigned to a
 * hipGraphNodeType, compared with one, and be the label of a case. */
struct hipshotConditionalNodeType {
  template <class Number>
  constexpr operator Number() const {
    return static_cast<Number>(HIPSHOT_NODE_TYPE_CONDITIONAL);
  }
  static constexpr bool is(unsigned int type) { return type == HIPSHOT_NODE_TYPE_CONDITIONAL; }
  friend constexpr bool operator==(hipGraphNodeType type, hipshotConditionalNodeType /*own*/) {
    return is(type);
  }
  friend constexpr bool operator==(hipshotConditionalNodeType /*own*/, hipGraphNodeType type) {
    return is(type);
  }
  friend constexpr bool operator!=(hipGraphNodeType type, hipshotConditionalNodeType /*own*/) {
    return !is(type);
  }
  friend constexpr bool operator!=(hipshotConditionalNodeType /*own*/, hipGraphNodeType type) {
    return !is(type);
  }
};
#define hipGraphNodeTypeConditional (hipshotConditionalNodeType())
#else
#define hipGraphNodeTypeConditional ((hipGraphNodeType)HIPSHOT_NODE_TYPE_CONDITIONAL)
#endif

/* HIP's hipGraphNodeParams with one more member in its union. */
typedef struct hipshotGraphNodeParams {
  hipGraphNodeType type;
  int reserved0[3];
  union {
    long long reserved1[29];
    hipKernelNodeParams kernel;
    hipMemcpyNodeParams memcpy;
    hipMemsetParams memset;
    hipHostNodeParams host;
    hipChildGraphNodeParams graph;
    hipEventWaitNodeParams eventWait;
    hipEventRecordNodeParams eventRecord;
    hipExternalSemaphoreSignalNodeParams extSemSignal;
    hipExternalSemaphoreWaitNodeParams extSemWait;
    hipMemAllocNodeParams alloc;
    hipMemFreeNodeParams free;
    hipConditionalNodeParams conditional;
  };
  long long reserved2;
} hipshotGraphNodeParams;

#ifdef HIPSHOT_BUILDING_LIBRARY

extern "C" hipError_t hipGraphConditionalHandleCreate(hipGraphConditionalHandle* handle,
                                                      hipGraph_t graph, unsigned int defaultValue,
                                                      unsigned int flags);

#else

#ifdef __cplusplus
#define HIPSHOT_DEFAULT(value) = value
#else
#define HIPSHOT_DEFAULT(value)
#endif

/* Null on a runtime that has no conditional nodes. */
static inline void* hipshotFindConditionalHandleCreate(void) {
  void* address = NULL;
  hipDriverProcAddressQueryResult status;
  if (hipGetProcAddress("hipGraphConditionalHandleCreate", &address, HIP_VERSION, 0, &status) !=
      hipSuccess) {
    (void)hipGetLastError();
  }
  return address;
}

static inline int hipshotHasConditionalNodes(void) {
  return hipshotFindConditionalHandleCreate() != NULL;
}

/* Makes a condition for one node of `graph`, or of another with the same outermost graph. Without
 * conditional nodes the answer is hipErrorNotSupported. */
static inline hipError_t hipGraphConditionalHandleCreate(
    hipGraphConditionalHandle* handle, hipGraph_t graph,
    unsigned int defaultValue HIPSHOT_DEFAULT(0), unsigned int flags HIPSHOT_DEFAULT(0)) {
  typedef hipError_t (*Create)(hipGraphConditionalHandle*, hipGraph_t, unsigned int, unsigned int);
  Create create = (Create)hipshotFindConditionalHandleCreate();
  return create != NULL ? create(handle, graph, defaultValue, flags) : hipErrorNotSupported;
}

#undef HIPSHOT_DEFAULT

#ifdef __HIP__
/* Sets a condition from a kernel of its graph. */
static inline __attribute__((device)) void hipGraphSetConditional(hipGraphConditionalHandle handle,
                                                                  unsigned int value) {
  const unsigned long long address = handle & ((1ULL << HIPSHOT_CONDITION_ADDRESS_BITS) - 1);
  __atomic_store_n((unsigned int*)address, value, __ATOMIC_RELAXED);
}
#endif

/* From here on, C++ programs get the longer union under HIP's name, and HIP's calls take it. C
 * programs use hipshotGraphNodeParams, and cast the pointer. */
#ifdef __cplusplus
static_assert(sizeof(hipshotGraphNodeParams) == sizeof(hipGraphNodeParams), "HIP's type changed");

template <class = void> /* so that HIP's own function takes a null pointer */
hipError_t hipGraphAddNode(hipGraphNode_t* node, hipGraph_t graph,
                           const hipGraphNode_t* dependencies, size_t count,
                           hipshotGraphNodeParams* params) {
  return hipGraphAddNode(node, graph, dependencies, count, (hipGraphNodeParams*)params);
}

template <class = void>
hipError_t hipGraphNodeSetParams(hipGraphNode_t node, hipshotGraphNodeParams* params) {
  return hipGraphNodeSetParams(node, (hipGraphNodeParams*)params);
}

template <class = void>
hipError_t hipGraphExecNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                     hipshotGraphNodeParams* params) {
  return hipGraphExecNodeSetParams(exec, node, (hipGraphNodeParams*)params);
}

/* Programs that add a node to a capture use CUDA 12's longer query. */
template <class = void>
hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long* id, hipGraph_t* graph,
                                   const hipGraphNode_t** dependencies = nullptr,
                                   size_t* count = nullptr) {
  return hipStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, count);
}

/* CUDA 13's forms have an argument for edge data. HIP's edges have none, so it must be null. */
template <class = void>
hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long* id, hipGraph_t* graph,
                                   const hipGraphNode_t** dependencies,
                                   decltype(nullptr) /*edgeData*/, size_t* count) {
  return hipStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, count);
}

template <class = void>
hipError_t hipStreamUpdateCaptureDependencies(hipStream_t stream, hipGraphNode_t* dependencies,
                                              decltype(nullptr) /*edgeData*/, size_t count,
                                              unsigned int flags) {
  return hipStreamUpdateCaptureDependencies(stream, dependencies, count, flags);
}

template <class = void>
hipError_t hipGraphAddNode(hipGraphNode_t* node, hipGraph_t graph,
                           const hipGraphNode_t* dependencies, decltype(nullptr) /*edgeData*/,
                           size_t count, hipshotGraphNodeParams* params) {
  return hipGraphAddNode(node, graph, dependencies, count, params);
}

#define hipGraphNodeParams hipshotGraphNodeParams
#endif

#endif

/* NOLINTEND(modernize-*) */

#endif
