#include "arguments.hpp"

#include <algorithm>
#include <cctype>

namespace sweep {
namespace {

constexpr size_t kPitch = 256;

uint64_t goodInteger(Trial& trial, Name name) {
  if (name == "len" && trial.isAbout({"ValidDevices"})) return 1;
  if (mentions(name, {"flags"})) return trial.oneOf({0, 1, 4});
  if (mentions(name, {"offset", "align", "shared", "inbytes", "pos.", "priority", "options"}) &&
      !mentions(name, {"width", "size"})) {
    return 0;
  }
  if (mentions(name, {"pitch"})) return kPitch;
  if (mentions(name, {"dev", "ordinal", ".id"}) && !mentions(name, {"num"}))
    return trial.oneOf({0, 1});
  if (name == "length" || name == "index") return 0;
  if (name == "len") return kPitch;
  if (mentions(name, {"height", "depth", "ysize"})) return 2;  // With one row, any pitch will do.
  if (mentions(name, {"version"})) return 600;
  if (name == "size" || name == "data_size") return trial.oneOf<size_t>({4, kMemoryBytes});
  if (mentions(name, {"elementsizebytes"})) return 4;
  return 1;
}

template <class Field>
void fillField(Trial& trial, Name name, Field& field) {
  field = make<Field>(trial, name);
}

#define FILL(field) fillField(trial, #field, value.field)

// Both sides of a driver copy, whose fields differ in their prefix alone.
template <class Copy>
void fillDriverCopy(Trial& trial, Copy& value) {
  value.srcMemoryType = std::bit_cast<hipMemoryType>(
      makeEnumerator(trial, "srcMemoryType", {hipMemoryTypeDevice, hipMemoryTypeArray}));
  value.dstMemoryType = hipMemoryTypeDevice;
  if (value.srcMemoryType == hipMemoryTypeArray) {
    FILL(srcArray);
  } else {
    FILL(srcDevice);
    FILL(srcPitch);
  }
  FILL(dstDevice);
  FILL(dstPitch);
  FILL(srcXInBytes);
  FILL(dstXInBytes);
  FILL(srcY);
  FILL(dstY);
  FILL(WidthInBytes);
  FILL(Height);
}

template <class Launch>
void fillDriverLaunch(Trial& trial, Launch& value) {
  FILL(gridDimX);
  FILL(blockDimX);
  value.gridDimY = value.gridDimZ = value.blockDimY = value.blockDimZ = 1;
  FILL(sharedMemBytes);
  FILL(hStream);
}

template <class Fill>
void fillMemset(Trial& trial, Fill& value) {
  FILL(dst);
  FILL(elementSize);
  FILL(width);
  value.height = 1;
  if (trial.choose(2) == 0) return;
  FILL(height);
  FILL(pitch);
}

}  // namespace

bool mentions(Name name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [name](std::string_view word) {
    return !std::ranges::search(name, word, {}, [](char letter) {
              return std::tolower(letter);
            }).empty();
  });
}

// The large ones wrap around when they are rounded up, multiplied or narrowed.
uint64_t makeInteger(Trial& trial, Name name, size_t bytes) {
  if (trial.isAbout({"Value"}) && mentions(name, {"value", "mask"})) return 0;  // A wait must end.
  if (trial.isAbout({"GetCUMask"})) return kPitch;  // The call fills a buffer of that size.
  const uint64_t good = goodInteger(trial, name);
  if (name == "value") return good;
  if (trial.errs(name, "0", false)) return 0;
  if (trial.errs(name, "-1", bytes == 8)) return UINT64_MAX;
  if (bytes < 8) {
    if (trial.errs(name, "2^31 - 1", false)) return INT32_MAX;
    return trial.errs(name, "2^31", false) ? uint64_t{1} << 31 : good;
  }
  if (trial.errs(name, "-65536")) return -kMemoryBytes;
  if (trial.errs(name, "2^63")) return uint64_t{1} << 63;
  if (trial.errs(name, "2^62 more")) return (uint64_t{1} << 62) + good;
  return trial.errs(name, "2^56 more") ? (uint64_t{1} << 56) + good : good;
}

int makeEnumerator(Trial& trial, Name name, std::initializer_list<int> good) {
  const int value = trial.oneOf(good);
  if (trial.errs(name, "-1", false)) return -1;
  return trial.errs(name, "no enumerator", false) ? 1 << 30 : value;
}

void* makeAddress(Trial& trial, Name name) {
  const auto orNull = [&](const void* address) {
    return trial.errs(name, "null", false) ? nullptr : const_cast<void*>(address);
  };
  if (name == "f" || name == "fPtr" || mentions(name, {"func", "symbol"})) {
    const bool isVariable = mentions(name, {"symbol"}) && !trial.isAbout({"Func"});
    const void* symbol = !isVariable                  ? kernelStub()
                         : trial.isAbout({"Texture"}) ? textureSymbol()
                                                      : variableSymbol();
    return makeBadHandle(trial, name,
                         const_cast<void*>(isVariable ? kernelStub() : variableSymbol()), false)
        .value_or(const_cast<void*>(symbol));
  }
  if (name == "extMem") {  // Its type is void*.
    Trial past("", {});
    if (trial.errs(name, "just destroyed")) return importedMemory(past);
    return makeBadHandle(trial, name, live<hipEvent_t>(trial), false)
        .value_or(importedMemory(trial));
  }
  if (name == "image" || name == "code" || name == "fatbin") return orNull(moduleImage());
  if (mentions(name, {"data", "value", "arg", "handle"})) return orNull(trial.zeroed(kMemoryBytes));
  if (trial.isAbout({"AddressReserve"})) return nullptr;
  if (trial.isAbout({"MemFreeNodeGet"})) return orNull(trial.zeroed(sizeof(void*)));
  if (trial.isAbout({"AddMemFreeNode"})) {
    return makeBadHandle(trial, name, makeMemory(trial, Memory::Pinned), false)
        .value_or(graphAllocation(trial));
  }

  // A copy takes any address that HIP does not know for the program's own memory.
  const bool isCopied = mentions(name, {"src", "dst", "dest", ".ptr"});
  auto* memory = static_cast<char*>(
      makeMemory(trial, static_cast<Memory>(trial.choose(isCopied ? 2 : kKindsOfMemory))));
  if (trial.isAbout({"HostRegister"})) return orNull(memory);  // It takes any that is mapped.
  if (trial.errs(name, "its last byte", false)) return memory + kMemoryBytes - 1;
  if (!trial.isAbout({"Memcpy", "Node"}) && trial.errs(name, "freed", false)) return freedMemory();
  return orNull(memory);
}

void** makeAddresses(Trial& trial, Name name) {
  if (name == "extra") return nullptr;
  if (name == "dsts" || name == "srcs" || name == "ranges")
    return trial.keep(makeAddress(trial, name));
  return trial.errs(name, "null", false) ? nullptr : trial.keep(trial.zeroed(kMemoryBytes));
}

const char* makeText(Trial& trial, Name name) {
  static const std::string kLong(100'000, '%');
  static const std::string kBus = [] {
    std::string bus(64, '\0');
    std::ignore = hipDeviceGetPCIBusId(bus.data(), static_cast<int>(bus.size()), 0);
    return bus;
  }();
  if (trial.errs(name, "null")) return nullptr;
  if (trial.errs(name, "empty")) return "";
  if (trial.errs(name, "very long")) return kLong.c_str();
  if (trial.isAbout({"DotPrint"})) return "/dev/null";
  if (trial.isAbout({"Load"})) return modulePath();
  if (trial.isAbout({"PCI"})) return kBus.c_str();
  if (trial.isAbout({"ProcAddress", "EntryPoint"})) return "hipMalloc";
  if (trial.isAbout({"Managed"})) return kModuleManagedVariable;
  return trial.isAbout({"Global"}) ? kModuleVariable : kModuleKernel;
}

std::optional<void*> makeBadHandle(Trial& trial, Name name, void* ofAnotherKind, bool mayBeNull) {
  if (trial.errs(name, "null", !mayBeNull)) return nullptr;
  if (trial.errs(name, "of another kind")) return ofAnotherKind;
  if (trial.errs(name, "an unmapped address")) return reinterpret_cast<void*>(0x1230);
  if (trial.errs(name, "all ones")) return reinterpret_cast<void*>(UINT64_MAX);
  return std::nullopt;
}

void fill(Trial& trial, dim3& value) {
  FILL(x);
  FILL(y);
  FILL(z);
}

void fill(Trial& trial, hipExtent& value) {
  FILL(width);
  FILL(height);
  FILL(depth);
}

void fill(Trial& trial, hipPitchedPtr& value) {
  fillField(trial, "pitched.ptr", value.ptr);
  FILL(pitch);
  value.xsize = kPitch;
  FILL(ysize);
}

void fill(Trial& trial, hipChannelFormatDesc& value) {
  value = kOneByte;
  if (trial.errs("channel bits", "2^31 - 1")) value.x = INT32_MAX;
  if (trial.errs("channel bits", "none")) value.x = 0;
}

void fill(Trial& trial, HIP_ARRAY_DESCRIPTOR& value) {
  FILL(Width);
  FILL(Height);
  FILL(Format);
  FILL(NumChannels);
}

void fill(Trial& trial, HIP_ARRAY3D_DESCRIPTOR& value) {
  FILL(Width);
  FILL(Height);
  FILL(Depth);
  FILL(Format);
  FILL(NumChannels);
  FILL(Flags);
}

void fill(Trial& trial, hip_Memcpy2D& value) { fillDriverCopy(trial, value); }

void fill(Trial& trial, HIP_MEMCPY3D& value) {
  fillDriverCopy(trial, value);
  value.srcHeight = value.dstHeight = 2;
  FILL(dstZ);
  FILL(Depth);
}

void fill(Trial& trial, hipMemcpy3DParms& value) {
  if (trial.choose(2) == 0) {
    FILL(srcPtr);
  } else {
    FILL(srcArray);
  }
  FILL(dstPtr);
  FILL(srcPos.x);
  FILL(srcPos.y);
  FILL(srcPos.z);
  FILL(dstPos.x);
  FILL(dstPos.y);
  FILL(dstPos.z);
  FILL(extent);
  FILL(kind);
}

void fill(Trial& trial, hipMemsetParams& value) { fillMemset(trial, value); }

#if HIP_VERSION_MAJOR < 7
void fill(Trial& trial, HIP_MEMSET_NODE_PARAMS& value) { fillMemset(trial, value); }
#else
void fill(Trial& trial, HIP_LAUNCH_CONFIG& value) { fillDriverLaunch(trial, value); }

void fill(Trial& trial, hipLaunchConfig_t& value) {
  FILL(gridDim);
  FILL(blockDim);
  FILL(dynamicSmemBytes);
  FILL(stream);
}

void fill(Trial& trial, hipLaunchAttributeValue& value) { FILL(syncPolicy); }

void fill(Trial& trial, hipMemcpy3DBatchOp& value) {
  value.src.type = value.dst.type = hipMemcpyOperandTypePointer;
  FILL(src.op.ptr.ptr);
  FILL(dst.op.ptr.ptr);
  fillField(trial, "pitch", value.dst.op.ptr.rowLength);
  FILL(dst.op.ptr.layerHeight);
  FILL(extent);
  FILL(srcAccessOrder);
}

void fill(Trial& trial, hipMemcpy3DPeerParms& value) {
  FILL(srcPtr);
  FILL(srcDevice);
  FILL(dstPtr);
  FILL(dstPos.y);
  FILL(dstDevice);
  FILL(extent);
}

void fill(Trial& trial, hipMemcpyAttributes& value) { FILL(srcAccessOrder); }
#endif

void fill(Trial& trial, hipExternalMemoryHandleDesc& value) {
  FILL(type);
  value.handle.fd = trial.errs("fd", "-1") ? -1 : exportedMemory(trial);
  FILL(size);
}

void fill(Trial& trial, hipExternalMemoryBufferDesc& value) {
  FILL(offset);
  FILL(size);
}

void fill(Trial& trial, hipHostNodeParams& value) { FILL(fn); }

void fill(Trial& trial, hipKernelNodeParams& value) {
  FILL(func);
  FILL(gridDim);
  FILL(blockDim);
  FILL(sharedMemBytes);
  FILL(kernelParams);
}

void fill(Trial& trial, hipLaunchParams& value) {
  FILL(func);
  FILL(gridDim);
  FILL(blockDim);
  FILL(sharedMem);
  FILL(args);
  FILL(stream);
}

void fill(Trial& trial, hipFunctionLaunchParams& value) {
  FILL(function);
  FILL(kernelParams);
  fillDriverLaunch(trial, value);
}

void fill(Trial& trial, hipMemLocation& value) {
  FILL(type);
  fillField(trial, "location.id", value.id);
}

void fill(Trial& trial, hipMemAccessDesc& value) {
  FILL(location);
  value.flags = std::bit_cast<hipMemAccessFlags>(
      makeEnumerator(trial, "access", {hipMemAccessFlagsProtReadWrite}));
}

void fill(Trial& trial, hipMemAllocationProp& value) {
  FILL(type);
  FILL(location);
}

void fill(Trial& trial, hipMemPoolProps& value) {
  FILL(allocType);
  FILL(location);
}

void fill(Trial& trial, hipMemAllocNodeParams& value) {
  FILL(poolProps);
  FILL(accessDescs);
  FILL(accessDescCount);
  FILL(bytesize);
}

void fill(Trial& trial, hipStreamBatchMemOpParams& value) {
  value.operation = std::bit_cast<hipStreamBatchMemOpType>(
      makeEnumerator(trial, "operation", {hipStreamMemOpWriteValue64}));
  fillField(trial, "address", value.writeValue.address);
}

void fill(Trial& trial, hipBatchMemOpNodeParams& value) {
  FILL(ctx);
  FILL(count);
  FILL(paramArray);
  FILL(flags);
}

void fill(Trial& trial, hipGraphInstantiateParams& value) {
  value.flags = hipGraphInstantiateFlagUpload;
  FILL(uploadStream);
}

void fill(Trial& trial, hipGraphNodeParams& value) {
  value.type = std::bit_cast<hipGraphNodeType>(
      makeEnumerator(trial, "type",
                     {hipGraphNodeTypeKernel, hipGraphNodeTypeMemcpy, hipGraphNodeTypeMemset,
                      hipGraphNodeTypeHost, hipGraphNodeTypeGraph, hipGraphNodeTypeWaitEvent,
                      hipGraphNodeTypeEventRecord, hipGraphNodeTypeMemAlloc}));
  switch (std::bit_cast<int>(value.type)) {
    case hipGraphNodeTypeKernel: return FILL(kernel);
    case hipGraphNodeTypeMemcpy: return FILL(memcpy.copyParams);
    case hipGraphNodeTypeMemset: return FILL(memset);
    case hipGraphNodeTypeHost: return FILL(host);
    case hipGraphNodeTypeGraph: return fillField(trial, "child", value.graph.graph);
    case hipGraphNodeTypeWaitEvent: return FILL(eventWait.event);
    case hipGraphNodeTypeEventRecord: return FILL(eventRecord.event);
    case hipGraphNodeTypeMemAlloc: return FILL(alloc);
    default: return;
  }
}

void fill(Trial& trial, hipResourceDesc& value) {
  value.resType = std::bit_cast<hipResourceType>(makeEnumerator(
      trial, "resType", {hipResourceTypeArray, hipResourceTypeLinear, hipResourceTypePitch2D}));
  if (value.resType == hipResourceTypeArray) return FILL(res.array.array);
  FILL(res.linear.devPtr);  // These two are also those of pitch2D.
  FILL(res.linear.desc);
  if (value.resType == hipResourceTypeLinear) return FILL(res.linear.sizeInBytes);
  fillField(trial, "width", value.res.pitch2D.width);
  fillField(trial, "height", value.res.pitch2D.height);
  fillField(trial, "pitch", value.res.pitch2D.pitchInBytes);
}

void fill(Trial& trial, HIP_RESOURCE_DESC& value) {
  value.resType = std::bit_cast<HIPresourcetype>(
      makeEnumerator(trial, "resType", {HIP_RESOURCE_TYPE_ARRAY, HIP_RESOURCE_TYPE_LINEAR}));
  if (value.resType == HIP_RESOURCE_TYPE_ARRAY) return FILL(res.array.hArray);
  FILL(res.linear.devPtr);
  FILL(res.linear.format);
  FILL(res.linear.numChannels);
  FILL(res.linear.sizeInBytes);
}

}  // namespace sweep
