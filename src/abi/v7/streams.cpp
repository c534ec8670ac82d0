// The numbers and attributes that ROCm 7 gives streams.

#include "abi/handles.hpp"
#include "abi/v7/later_calls.h"
#include "graph/store/capture.hpp"

using namespace hipshot;
using namespace hipshot::abi;

// No handle is issued twice, or is as small as the number of a null stream.
hipError_t hipStreamGetId(hipStream_t stream, unsigned long long* id) {
  return call([&] {
    const stream::Stream& target = streamOf(stream, hipErrorInvalidHandle);
    deref(id) = target.isNull() ? static_cast<uintptr_t>(target.device().ordinal) + 1
                                : reinterpret_cast<uintptr_t>(target.handle());
  });
}

hipError_t hipStreamGetAttribute(hipStream_t stream, hipLaunchAttributeID attribute,
                                 hipLaunchAttributeValue* value) {
  return call([&] {
    const stream::Stream& target = streamOf(stream, hipErrorInvalidHandle);
    if (attribute == hipLaunchAttributePriority) {
      deref(value).priority = target.priority();
      return;
    }
    require(attribute == hipLaunchAttributeSynchronizationPolicy, "streams have no such attribute");
    const int hint = target.waitingHint;
    deref(value).syncPolicy =
        hint != 0 ? static_cast<hipSynchronizationPolicy>(hint) : hipSyncPolicyAuto;
  });
}

hipError_t hipStreamSetAttribute(hipStream_t stream, hipLaunchAttributeID attribute,
                                 const hipLaunchAttributeValue* value) {
  return call([&] {
    stream::Stream& target = streamOf(stream, hipErrorInvalidHandle);
    graph::capture::checkUncapturable(target);
    require(attribute == hipLaunchAttributeSynchronizationPolicy, "that attribute cannot be set");
    const hipSynchronizationPolicy policy = deref(value).syncPolicy;
    require(policy >= hipSyncPolicyAuto && policy <= hipSyncPolicyBlockingSync, "unknown policy");
    target.waitingHint = policy;
  });
}

// A stream keeps the priority that it was made with, as on stock.
hipError_t hipStreamCopyAttributes(hipStream_t dst, hipStream_t src) {
  return call([&] {
    const int hint = streamOf(src, hipErrorInvalidHandle).waitingHint;
    streamOf(dst, hipErrorInvalidHandle).waitingHint = hint;
  });
}
