// Allocation and free nodes, and the memory that devices keep for them.

#include "abi/graph/nodes.hpp"
#include "memory/peers.hpp"
#include "pool/graph_heap.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using pool::GraphBuffer;
using pool::GraphHeap;

namespace {

device::Device& deviceAt(const hipMemLocation& location) {
  require(location.type == hipMemLocationTypeDevice && location.id >= 0 &&
              static_cast<size_t>(location.id) < device::all().size(),
          "the location is no GPU");
  return device::at(location.id);
}

Ref<GraphBuffer> bufferFor(const hipMemAllocNodeParams& params) {
  require(params.bytesize != 0, "a node cannot allocate zero bytes");
  require(params.poolProps.allocType == hipMemAllocationTypePinned, "unknown type of allocation");
  const device::Device& owner = deviceAt(params.poolProps.location);
  require(params.accessDescCount <= device::all().size() &&
              (params.accessDescs != nullptr || params.accessDescCount == 0),
          "the list of peers is null or too long");
  device::DeviceSet peers;
  for (const hipMemAccessDesc& access : std::span(params.accessDescs, params.accessDescCount)) {
    const device::Device& peer = deviceAt(access.location);
    if (&peer == &owner || access.flags == hipMemAccessFlagsProtNone) continue;
    require(memory::canVisit(peer, owner), hipErrorPeerAccessUnsupported,
            "a listed GPU cannot reach the allocating one's memory");
    peers |= device::DeviceSet::of(peer);
  }
  return makeRef<GraphBuffer>(params, peers);
}

template <class Step>
const hipMemAllocNodeParams& paramsOf(hipGraphNode_t node, hipGraphNodeType type) {
  return std::get<Step>(nodeOf(node, type).work->operation()).buffer->params();
}

GraphHeap::Gauge& gaugeOf(int ordinal, hipGraphMemAttributeType attribute) {
  GraphHeap::Usage& usage = GraphHeap::get().usageOf(device::at(ordinal));
  switch (attribute) {
    case hipGraphMemAttrUsedMemCurrent:
    case hipGraphMemAttrUsedMemHigh: return usage.used;
    case hipGraphMemAttrReservedMemCurrent:
    case hipGraphMemAttrReservedMemHigh: return usage.reserved;
  }
  fail(hipErrorInvalidValue, "unknown graph memory attribute");
}

bool isHighMark(hipGraphMemAttributeType attribute) {
  return attribute == hipGraphMemAttrUsedMemHigh || attribute == hipGraphMemAttrReservedMemHigh;
}

}  // namespace

hipError_t hipGraphAddMemAllocNode(hipGraphNode_t* node, hipGraph_t graph,
                                   const hipGraphNode_t* dependencies, size_t count,
                                   hipMemAllocNodeParams* params) {
  return call([&] {
    const NewNode added(node, graph, dependencies, count);
    const Ref<GraphBuffer> buffer = bufferFor(deref(params));
    added.add({hipGraphNodeTypeMemAlloc, work::Work::create(work::Allocate{buffer.get()})});
    params->dptr = buffer->params().dptr;
  });
}

hipError_t hipGraphMemAllocNodeGetParams(hipGraphNode_t node, hipMemAllocNodeParams* params) {
  return call([&] { deref(params) = paramsOf<work::Allocate>(node, hipGraphNodeTypeMemAlloc); });
}

hipError_t hipGraphAddMemFreeNode(hipGraphNode_t* node, hipGraph_t graph,
                                  const hipGraphNode_t* dependencies, size_t count, void* ptr) {
  return call([&] {
    NewNode(node, graph, dependencies, count)
        .add({hipGraphNodeTypeMemFree, work::Work::create(work::Free{GraphBuffer::at(ptr).get()})});
  });
}

hipError_t hipDrvGraphAddMemFreeNode(hipGraphNode_t* node, hipGraph_t graph,
                                     const hipGraphNode_t* dependencies, size_t count,
                                     hipDeviceptr_t ptr) {
  return hipGraphAddMemFreeNode(node, graph, dependencies, count, ptr);
}

hipError_t hipGraphMemFreeNodeGetParams(hipGraphNode_t node, void* ptr) {
  return call([&] {
    deref(static_cast<void**>(ptr)) = paramsOf<work::Free>(node, hipGraphNodeTypeMemFree).dptr;
  });
}

hipError_t hipDeviceGetGraphMemAttribute(int device, hipGraphMemAttributeType attribute,
                                         void* value) {
  return call([&] {
    const auto lock = GraphHeap::get().lock();
    const GraphHeap::Gauge& gauge = gaugeOf(device, attribute);
    deref(static_cast<uint64_t*>(value)) = isHighMark(attribute) ? gauge.high : gauge.current;
  });
}

hipError_t hipDeviceSetGraphMemAttribute(int device, hipGraphMemAttributeType attribute,
                                         void* value) {
  return call([&] {
    const auto lock = GraphHeap::get().lock();
    GraphHeap::Gauge& gauge = gaugeOf(device, attribute);
    require(isHighMark(attribute) && deref(static_cast<const uint64_t*>(value)) == 0,
            "only a high mark can be set, and only to zero");
    gauge.high = gauge.current;
  });
}

hipError_t hipDeviceGraphMemTrim(int device) {
  return call([&] { GraphHeap::get().trim(device::at(device)); });
}
