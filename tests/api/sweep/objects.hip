#include <hip/hip_runtime.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <stdexcept>

#include "objects.hpp"

__global__ void sweptKernel(int* value) { *value = 1; }
__device__ char sweptVariable[sweep::kMemoryBytes];
texture<unsigned char, 2> sweptTexture;

namespace sweep {
namespace {

void must(hipError_t result) {
  if (result == hipSuccess) return;
  throw std::runtime_error(std::string("an object cannot be made: ") + hipGetErrorName(result));
}

template <class Handle>
Handle owned(Trial& trial, Handle handle, hipError_t (*destroy)(Handle)) {
  trial.atEnd([=] { std::ignore = destroy(handle); });
  return handle;
}

hipKernelNodeParams kernelParams(Trial& trial) {
  return {.blockDim = 1,
          .func = const_cast<void*>(kernelStub()),
          .gridDim = 1,
          .kernelParams = trial.keep(trial.zeroed(sizeof(void*)))};
}

hipMemPoolProps poolProperties() {
  return {.allocType = hipMemAllocationTypePinned, .location = kFirstGpu};
}

hipGraph_t emptyGraph(Trial& trial) {
  hipGraph_t graph = nullptr;
  must(hipGraphCreate(&graph, 0));
  return owned(trial, graph, hipGraphDestroy);
}

// Most calls refuse a graph that has memory nodes, so only those about them get some.
struct Nodes {
  static Nodes make(Trial& trial) {
    Nodes nodes = {.graph = emptyGraph(trial)};
    const auto add = [&](auto call, auto... arguments) {
      must(call(&nodes.all.emplace_back(), nodes.graph, nullptr, 0, arguments...));
    };
    auto* memory = static_cast<char*>(makeMemory(trial, Memory::Device));
    add(hipGraphAddKernelNode, trial.keep(kernelParams(trial)));
    add(hipGraphAddMemcpyNode1D, memory, memory + 1, 1, hipMemcpyDeviceToDevice);
    add(hipGraphAddMemsetNode,
        trial.keep<hipMemsetParams>({.dst = memory, .elementSize = 1, .height = 1, .width = 1}));
    add(hipGraphAddHostNode, trial.keep<hipHostNodeParams>({.fn = [](void*) {}}));
    add(hipGraphAddEmptyNode);
    add(hipGraphAddChildGraphNode, graphOfOneKernel(trial));
    add(hipGraphAddEventRecordNode, live<hipEvent_t>(trial));
    add(hipGraphAddEventWaitNode, live<hipEvent_t>(trial));
    hipStreamBatchMemOpParams write = {
        .writeValue = {.operation = hipStreamMemOpWriteValue32, .address = memory}};
    add(hipGraphAddBatchMemOpNode,
        trial.keep<hipBatchMemOpNodeParams>(
            {.ctx = live<hipCtx_t>(trial), .count = 1, .paramArray = &write}));
    must(hipGraphAddDependencies(nodes.graph, nodes.all.data(), &nodes.all[1], 1));
    if (trial.isAbout({"MemAllocNodeGet", "MemFreeNodeGet"})) {
      hipMemAllocNodeParams allocation = {.poolProps = poolProperties(), .bytesize = 1};
      add(hipGraphAddMemAllocNode, &allocation);
      hipGraphNode_t before = nodes.all.back();
      must(hipGraphAddMemFreeNode(&nodes.all.emplace_back(), nodes.graph, &before, 1,
                                  allocation.dptr));
    }
    return nodes;
  }

  hipGraph_t graph;
  std::vector<hipGraphNode_t> all;
};

void* reserve(Trial& trial) {
  void* address = nullptr;
  must(hipMemAddressReserve(&address, kMemoryBytes, 0, nullptr, 0));
  trial.atEnd([address] {
    std::ignore = hipMemUnmap(address, kMemoryBytes);
    std::ignore = hipMemAddressFree(address, kMemoryBytes);
  });
  return address;
}

hipResourceDesc arrayResource(Trial& trial) {
  return {hipResourceTypeArray, {.array = {live<hipArray_t>(trial)}}};
}

}  // namespace

void* makeMemory(Trial& trial, Memory kind) {
  void* memory = nullptr;
  switch (kind) {
    case Memory::Device: must(hipMalloc(&memory, kMemoryBytes)); break;
    case Memory::Pinned: must(hipHostMalloc(&memory, kMemoryBytes)); break;
    case Memory::Managed: must(hipMallocManaged(&memory, kMemoryBytes)); break;
    case Memory::Pooled: must(hipMallocAsync(&memory, kMemoryBytes, nullptr)); break;
    case Memory::Reserved: return reserve(trial);
    case Memory::Mapped: {
      const auto physical = makeNew<hipMemGenericAllocationHandle_t>(trial);
      memory = reserve(trial);
      const hipMemAccessDesc access = {kFirstGpu, hipMemAccessFlagsProtReadWrite};
      must(hipMemMap(memory, kMemoryBytes, 0, physical, 0));
      must(hipMemSetAccess(memory, kMemoryBytes, &access, 1));
      return memory;
    }
    case Memory::Registered:
    case Memory::Plain:
      memory = trial.zeroed(kMemoryBytes);
      if (kind == Memory::Registered) must(hipHostRegister(memory, kMemoryBytes, 0));
      return owned(trial, memory, hipHostUnregister);
  }
  return owned(trial, memory, hipFree);
}

// Of a size that no later allocation has, so that none takes its address.
void* freedMemory() {
  void* memory = nullptr;
  must(hipMalloc(&memory, 1024 * kMemoryBytes));
  must(hipFree(memory));
  return static_cast<char*>(memory) + 512 * kMemoryBytes;
}

int exportedMemory(Trial& trial) {
  int file = -1;
  must(hipMemExportToShareableHandle(&file, makeNew<hipMemGenericAllocationHandle_t>(trial),
                                     hipMemHandleTypePosixFileDescriptor, 0));
  trial.atEnd([file] { close(file); });
  return file;
}

hipExternalMemory_t importedMemory(Trial& trial) {
  const hipExternalMemoryHandleDesc description = {
      hipExternalMemoryHandleTypeOpaqueFd, {.fd = exportedMemory(trial)}, kMemoryBytes};
  hipExternalMemory_t memory = nullptr;
  must(hipImportExternalMemory(&memory, &description));
  return owned(trial, memory, hipDestroyExternalMemory);
}

const void* kernelStub() { return reinterpret_cast<const void*>(sweptKernel); }

const void* variableSymbol() { return &sweptVariable; }

textureReference* textureSymbol() { return &sweptTexture; }

const char* modulePath() { return MODULES "v5"; }

const void* moduleImage() {
  static const std::string image = [] {
    std::ifstream file(modulePath(), std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  }();
  return image.data();
}

template <>
hipArray_t makeNew(Trial& trial) {
  hipArray_t array = nullptr;
  const size_t rows = trial.isAbout({"Ato", "toA"}) ? 0 : kArraySide;
  const size_t layers = trial.isAbout({"3D", "Node"}) ? kArraySide : 0;
  must(hipMalloc3DArray(&array, &kOneByte, {kArraySide, rows, layers}, hipArraySurfaceLoadStore));
  return owned(trial, array, hipFreeArray);
}

template <>
hipCtx_t makeNew(Trial& /*trial*/) {
  return contextOf(0);
}

template <>
hipEvent_t makeNew(Trial& trial) {
  hipEvent_t event = nullptr;
  must(hipEventCreateWithFlags(
      &event, trial.isAbout({"Ipc"}) ? hipEventInterprocess | hipEventDisableTiming : 0));
  must(hipEventRecord(event));
  must(hipEventSynchronize(event));
  return owned(trial, event, hipEventDestroy);
}

#if HIP_VERSION_MAJOR >= 7
template <>
hipLibrary_t makeNew(Trial& trial) {
  hipLibrary_t library = nullptr;
  hipJitOption* none = nullptr;  // The type chooses among overloads.
  must(hipLibraryLoadData(&library, moduleImage(), none, nullptr, 0, nullptr, nullptr, 0));
  return owned(trial, library, hipLibraryUnload);
}

template <>
hipKernel_t makeNew(Trial& trial) {
  hipKernel_t kernel = nullptr;
  must(hipLibraryGetKernel(&kernel, live<hipLibrary_t>(trial), kModuleKernel));
  return kernel;
}
#endif

template <>
hipLinkState_t makeNew(Trial& trial) {
  hipLinkState_t link = nullptr;
  std::ignore = hipLinkCreate(0, nullptr, nullptr, &link);  // There may be no libhiprtc.
  return owned(trial, link, hipLinkDestroy);
}

template <>
hipModule_t makeNew(Trial& trial) {
  hipModule_t module = nullptr;
  must(hipModuleLoadData(&module, moduleImage()));
  return owned(trial, module, hipModuleUnload);
}

template <>
hipFunction_t makeNew(Trial& trial) {
  hipFunction_t function = nullptr;
  must(hipModuleGetFunction(&function, live<hipModule_t>(trial), kModuleKernel));
  return function;
}

template <>
hipGraph_t makeNew(Trial& trial) {
  return trial.shared(Nodes::make).graph;
}

template <>
hipGraphNode_t makeNew(Trial& trial) {
  return trial.shared(Nodes::make).all.front();
}

template <>
hipGraphExec_t makeNew(Trial& trial) {
  hipGraphExec_t exec = nullptr;
  must(hipGraphInstantiateWithFlags(&exec, live<hipGraph_t>(trial), 0));
  return owned(trial, exec, hipGraphExecDestroy);
}

template <>
hipMemGenericAllocationHandle_t makeNew(Trial& trial) {
  hipMemAllocationProp properties = {.type = hipMemAllocationTypePinned, .location = kFirstGpu};
  properties.requestedHandleType = hipMemHandleTypePosixFileDescriptor;
  hipMemGenericAllocationHandle_t handle = nullptr;
  must(hipMemCreate(&handle, kMemoryBytes, &properties, 0));
  return owned(trial, handle, hipMemRelease);
}

template <>
hipMemPool_t makeNew(Trial& trial) {
  hipMemPoolProps properties = poolProperties();
  if (trial.isAbout({"Export"})) properties.handleTypes = hipMemHandleTypePosixFileDescriptor;
  hipMemPool_t pool = nullptr;
  must(hipMemPoolCreate(&pool, &properties));
  return owned(trial, pool, hipMemPoolDestroy);
}

template <>
hipStream_t makeNew(Trial& trial) {
  hipStream_t stream = nullptr;
  must(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return owned(trial, stream, hipStreamDestroy);
}

template <>
hipSurfaceObject_t makeNew(Trial& trial) {
  const hipResourceDesc resource = arrayResource(trial);
  hipSurfaceObject_t surface{};
  must(hipCreateSurfaceObject(&surface, &resource));
  return owned(trial, surface, hipDestroySurfaceObject);
}

template <>
hipTextureObject_t makeNew(Trial& trial) {
  const hipResourceDesc resource = arrayResource(trial);
  const hipTextureDesc sampling{};
  hipTextureObject_t object{};
  must(hipCreateTextureObject(&object, &resource, &sampling, nullptr));
  return owned(trial, object, hipDestroyTextureObject);
}

template <>
hipUserObject_t makeNew(Trial& trial) {
  hipUserObject_t object = nullptr;
  must(hipUserObjectCreate(&object, nullptr, [](void*) {}, 1, hipUserObjectNoDestructorSync));
  trial.atEnd([object] { std::ignore = hipUserObjectRelease(object, 1); });
  return object;
}

hipGraphNode_t anyNode(Trial& trial) {
  const std::vector<hipGraphNode_t> nodes = trial.shared(Nodes::make).all;
  return nodes[trial.choose(nodes.size())];
}

hipGraph_t graphOfOneKernel(Trial& trial) {
  hipGraph_t graph = emptyGraph(trial);
  hipGraphNode_t node = nullptr;
  must(hipGraphAddKernelNode(&node, graph, nullptr, 0, trial.keep(kernelParams(trial))));
  return graph;
}

hipStream_t capturingStream(Trial& trial) {
  hipStream_t stream = makeNew<hipStream_t>(trial);
  if (trial.isAbout({"UpdateCapture"})) {
    must(hipStreamBeginCaptureToGraph(stream, live<hipGraph_t>(trial), nullptr, nullptr, 0,
                                      hipStreamCaptureModeRelaxed));
  } else {
    must(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  }
  return stream;
}

hipGraph_t clonedGraph(Trial& trial) {
  hipGraph_t clone = nullptr;
  must(hipGraphClone(&clone, live<hipGraph_t>(trial)));
  return owned(trial, clone, hipGraphDestroy);
}

void* graphAllocation(Trial& trial) {
  hipMemAllocNodeParams allocation = {.poolProps = poolProperties(), .bytesize = 1};
  hipGraphNode_t node = nullptr;
  must(hipGraphAddMemAllocNode(&node, emptyGraph(trial), nullptr, 0, &allocation));
  return allocation.dptr;
}

hipCtx_t contextOf(int device) {
  hipCtx_t context = nullptr;
  must(hipDevicePrimaryCtxRetain(&context, device));
  return context;
}

void prepare(Trial& trial) {
  std::ignore = hipGetLastError();
  if (trial.isAbout({"PopCallConfiguration", "LaunchByPtr", "SetupArgument"})) {
    must(hipConfigureCall(1, 1));
    must(hipSetupArgument(trial.zeroed(sizeof(void*)), sizeof(void*), 0));
  }
  if (trial.isAbout({"CtxPop"})) must(hipCtxPushCurrent(contextOf(0)));
  if (trial.isAbout({"DisablePeer"})) must(hipDeviceEnablePeerAccess(1, 0));
  if (trial.isAbout({"TexRef", "Texture"})) {
    sweptTexture = {};
    must(hipTexRefSetFormat(&sweptTexture, HIP_AD_FORMAT_UNSIGNED_INT8, 1));
  }
  if (trial.isAbout({"TexRefGetArray"})) {
    must(hipTexRefSetArray(&sweptTexture, live<hipArray_t>(trial), HIP_TRSA_OVERRIDE_FORMAT));
  }
  if (trial.isAbout({"TexRefGetAddress"})) {
    must(hipTexRefSetAddress(nullptr, &sweptTexture, makeMemory(trial, Memory::Device), 1));
  }
}

void restoreDefaults() {
  must(hipSetDevice(0));
  hipGraph_t graph = nullptr;
  if (hipStreamEndCapture(hipStreamPerThread, &graph) == hipSuccess) must(hipGraphDestroy(graph));
  std::ignore = hipDeviceDisablePeerAccess(1);
}

}  // namespace sweep
