// Makes an argument from its type and its name: a good value, or the mistake that the plan asks
// for. Structures are made field by field in the same way.

#pragma once

#include <bit>
#include <limits>
#include <type_traits>

#include "objects.hpp"

namespace sweep {

using Name = std::string_view;

// Whether the name contains one of the words, which are in lower case.
bool mentions(Name name, std::initializer_list<std::string_view> words);

uint64_t makeInteger(Trial& trial, Name name, size_t bytes);
int makeEnumerator(Trial& trial, Name name, std::initializer_list<int> good);
void* makeAddress(Trial& trial, Name name);
void** makeAddresses(Trial& trial, Name name);
const char* makeText(Trial& trial, Name name);
// Null, or bits that are no handle of that kind, if the plan asks for one.
std::optional<void*> makeBadHandle(Trial& trial, Name name, void* ofAnotherKind, bool mayBeNull);

// A structure with no overload is left zero.
#define STRUCTURE(Type) void fill(Trial& trial, Type& value);
STRUCTURE(dim3)
STRUCTURE(HIP_ARRAY3D_DESCRIPTOR)
STRUCTURE(HIP_ARRAY_DESCRIPTOR)
STRUCTURE(HIP_MEMCPY3D)
STRUCTURE(HIP_RESOURCE_DESC)
STRUCTURE(hip_Memcpy2D)
STRUCTURE(hipBatchMemOpNodeParams)
STRUCTURE(hipChannelFormatDesc)
STRUCTURE(hipExtent)
STRUCTURE(hipExternalMemoryBufferDesc)
STRUCTURE(hipExternalMemoryHandleDesc)
STRUCTURE(hipFunctionLaunchParams)
STRUCTURE(hipGraphInstantiateParams)
STRUCTURE(hipGraphNodeParams)
STRUCTURE(hipHostNodeParams)
STRUCTURE(hipKernelNodeParams)
STRUCTURE(hipLaunchParams)
STRUCTURE(hipMemAccessDesc)
STRUCTURE(hipMemAllocationProp)
STRUCTURE(hipMemAllocNodeParams)
STRUCTURE(hipMemcpy3DParms)
STRUCTURE(hipMemLocation)
STRUCTURE(hipMemPoolProps)
STRUCTURE(hipMemsetParams)
STRUCTURE(hipPitchedPtr)
STRUCTURE(hipResourceDesc)
STRUCTURE(hipStreamBatchMemOpParams)
#if HIP_VERSION_MAJOR < 7
STRUCTURE(HIP_MEMSET_NODE_PARAMS)
#else
STRUCTURE(HIP_LAUNCH_CONFIG)
STRUCTURE(hipLaunchConfig_t)
STRUCTURE(hipLaunchAttributeValue)
STRUCTURE(hipMemcpy3DBatchOp)
STRUCTURE(hipMemcpy3DPeerParms)
STRUCTURE(hipMemcpyAttributes)
#endif
#undef STRUCTURE

template <class Handle>
Handle makeHandle(Trial& trial, Name name) {
  constexpr bool kIsStream = std::is_same_v<Handle, hipStream_t>;
  Handle good = nullptr;
  if constexpr (kIsStream) {
    good = trial.choose(2) == 0 ? makeNew<Handle>(trial) : capturingStream(trial);
  } else if constexpr (std::is_same_v<Handle, hipGraphNode_t>) {
    good = anyNode(trial);
  } else if constexpr (std::is_same_v<Handle, hipGraph_t>) {
    good = mentions(name, {"child"})    ? graphOfOneKernel(trial)
           : mentions(name, {"cloned"}) ? clonedGraph(trial)
                                        : live<Handle>(trial);
  } else if constexpr (std::is_same_v<Handle, hipCtx_t>) {
    good = contextOf(trial.oneOf({0, 1}));
  } else {
    good = live<Handle>(trial);
  }
  if constexpr (!std::is_same_v<Handle, hipCtx_t>) {  // Contexts never die.
    if (trial.errs(name, "just destroyed")) return dead<Handle>();
    // Every trial since has made and destroyed objects in its place.
    static const auto longDead = dead<Handle>();
    if (trial.errs(name, "destroyed long ago")) return longDead;
  }
  static void* const event = makeNew<hipEvent_t>(*new Trial("", {}));
  static void* const stream = makeNew<hipStream_t>(*new Trial("", {}));
  const auto bad =
      makeBadHandle(trial, name, std::is_same_v<Handle, hipEvent_t> ? stream : event, kIsStream);
  return bad ? static_cast<Handle>(*bad) : good;
}

template <class T>
T make(Trial& trial, Name name);

// A pointer that is not const points to a result, unless it is to a structure that the call reads.
template <class Pointee>
Pointee* makePointer(Trial& trial, Name name) {
  using Value = std::remove_const_t<Pointee>;
  Value value{};
  if constexpr (std::is_class_v<Value> || std::is_union_v<Value>) {
    if (std::is_const_v<Pointee> || name == "location" ||
        !trial.isAbout({"Get", "Malloc3D", "Pop"}))
      value = make<Value>(trial, name);
  } else if constexpr (kIsHandle<Value>) {
    if (std::is_const_v<Pointee> || trial.isAbout({"UpdateCapture"}))
      value = make<Value>(trial, name);
  } else if constexpr (std::is_enum_v<Value>) {
    value = static_cast<Value>(1);
  } else if constexpr (std::is_integral_v<Value>) {
    value = mentions(name, {"sizes"}) ? 4 : mentions(name, {"idx"}) ? 0 : 1;
  }
  return trial.errs(name, "null", false) ? nullptr : trial.keep(value);
}

template <class T>
T make(Trial& trial, Name name) {
  using Pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
  if constexpr (std::is_same_v<T, hipMemcpyKind>) {
    return std::bit_cast<T>(
        makeEnumerator(trial, name, {hipMemcpyDeviceToDevice, hipMemcpyDefault}));
  } else if constexpr (std::is_same_v<T, hipFuncAttribute>) {
    return std::bit_cast<T>(
        makeEnumerator(trial, name, {hipFuncAttributeMaxDynamicSharedMemorySize}));
  } else if constexpr (std::is_same_v<T, hipFunction_attribute>) {
    return std::bit_cast<T>(makeEnumerator(trial, name,
                                           {HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                            HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK}));
  } else if constexpr (std::is_enum_v<T>) {
    return std::bit_cast<T>(makeEnumerator(trial, name, {1, 0, 2, 3, 4, 5, 6}));
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(makeInteger(trial, name, sizeof(T)));
  } else if constexpr (std::is_floating_point_v<T>) {
    return trial.errs(name, "not a number", false) ? std::numeric_limits<T>::quiet_NaN() : 0;
  } else if constexpr (!std::is_pointer_v<T>) {
    T value{};
    if constexpr (requires { fill(trial, value); }) fill(trial, value);
    return value;
  } else if constexpr (kIsHandle<Pointee*>) {
    return makeHandle<Pointee*>(trial, name);
  } else if constexpr (std::is_void_v<Pointee>) {
    return makeAddress(trial, name);
  } else if constexpr (std::is_same_v<T, void**>) {
    return makeAddresses(trial, name);
  } else if constexpr (std::is_same_v<T, const char*>) {
    return makeText(trial, name);
  } else if constexpr (std::is_same_v<Pointee, textureReference>) {
    return trial.errs(name, "null") ? nullptr : textureSymbol();
  } else if constexpr (std::is_function_v<Pointee>) {
    return trial.errs(name, "null") ? nullptr : static_cast<T>([](auto...) {});
  } else if constexpr (requires { sizeof(Pointee); }) {
    return makePointer<std::remove_pointer_t<T>>(trial, name);
  } else {
    return static_cast<T>(makeBadHandle(trial, name, nullptr, false).value_or(nullptr));
  }
}

}  // namespace sweep
