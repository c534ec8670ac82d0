// The entry points that take any type of node. Each forwards to that type's own.

#include "abi/graph/nodes.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

[[noreturn]] void refuse(hipGraphNodeType type) {
  require(type != hipGraphNodeTypeExtSemaphoreSignal && type != hipGraphNodeTypeExtSemaphoreWait,
          hipErrorNotSupported, "external semaphores are not supported");
  require(type != hipGraphNodeTypeMemAlloc && type != hipGraphNodeTypeMemFree, hipErrorNotSupported,
          "allocation and free nodes cannot be edited");
  require(type != hipGraphNodeTypeConditional, hipErrorNotSupported,
          "a conditional node cannot be edited, though the nodes of its bodies can");
  fail(hipErrorInvalidValue, "the call does not take that type of node");
}

}  // namespace

hipError_t hipGraphAddNode(hipGraphNode_t* node, hipGraph_t graph,
                           const hipGraphNode_t* dependencies, size_t count,
                           hipGraphNodeParams* params) {
  return call([&] {
    const auto add = [&](auto entryPoint, auto... rest) {
      return entryPoint(node, graph, dependencies, count, rest...);
    };
    switch (static_cast<int>(deref(params).type)) {
      case hipGraphNodeTypeKernel: return add(hipGraphAddKernelNode, &params->kernel);
      case hipGraphNodeTypeMemcpy: return add(hipGraphAddMemcpyNode, &params->memcpy.copyParams);
      case hipGraphNodeTypeMemset: return add(hipGraphAddMemsetNode, &params->memset);
      case hipGraphNodeTypeHost: return add(hipGraphAddHostNode, &params->host);
      case hipGraphNodeTypeGraph: return add(hipGraphAddChildGraphNode, params->graph.graph);
      case hipGraphNodeTypeEmpty: return add(hipGraphAddEmptyNode);
      case hipGraphNodeTypeWaitEvent: return add(hipGraphAddEventWaitNode, params->eventWait.event);
      case hipGraphNodeTypeEventRecord:
        return add(hipGraphAddEventRecordNode, params->eventRecord.event);
      case hipGraphNodeTypeMemAlloc: return add(hipGraphAddMemAllocNode, &params->alloc);
      case hipGraphNodeTypeMemFree: return add(hipGraphAddMemFreeNode, params->free.dptr);
      case hipGraphNodeTypeConditional:
        NewNode(node, graph, dependencies, count)
            .addConditional(reinterpret_cast<hipshotGraphNodeParams*>(params)->conditional);
        return hipSuccess;
      default: refuse(params->type);
    }
  });
}

hipError_t hipGraphNodeSetParams(hipGraphNode_t node, hipGraphNodeParams* params) {
  return call([&] {
    graph::Node& target = nodeOf(node, deref(params).type);
    switch (target.type) {
      case hipGraphNodeTypeKernel: return hipGraphKernelNodeSetParams(node, &params->kernel);
      case hipGraphNodeTypeMemcpy:
        return hipGraphMemcpyNodeSetParams(node, &params->memcpy.copyParams);
      case hipGraphNodeTypeMemset: return hipGraphMemsetNodeSetParams(node, &params->memset);
      case hipGraphNodeTypeHost: return hipGraphHostNodeSetParams(node, &params->host);
      case hipGraphNodeTypeGraph:
        target.graph->replaceChild(target, graphOf(params->graph.graph));
        return hipSuccess;
      case hipGraphNodeTypeWaitEvent:
        return hipGraphEventWaitNodeSetEvent(node, params->eventWait.event);
      case hipGraphNodeTypeEventRecord:
        return hipGraphEventRecordNodeSetEvent(node, params->eventRecord.event);
      default: refuse(target.type);
    }
  });
}

hipError_t hipGraphExecNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                     hipGraphNodeParams* params) {
  return call([&] {
    switch (nodeOf(node, deref(params).type).type) {
      case hipGraphNodeTypeKernel:
        return hipGraphExecKernelNodeSetParams(exec, node, &params->kernel);
      case hipGraphNodeTypeMemcpy:
        return hipGraphExecMemcpyNodeSetParams(exec, node, &params->memcpy.copyParams);
      case hipGraphNodeTypeMemset:
        return hipGraphExecMemsetNodeSetParams(exec, node, &params->memset);
      case hipGraphNodeTypeHost: return hipGraphExecHostNodeSetParams(exec, node, &params->host);
      case hipGraphNodeTypeGraph:
        return hipGraphExecChildGraphNodeSetParams(exec, node, params->graph.graph);
      case hipGraphNodeTypeWaitEvent:
        return hipGraphExecEventWaitNodeSetEvent(exec, node, params->eventWait.event);
      case hipGraphNodeTypeEventRecord:
        return hipGraphExecEventRecordNodeSetEvent(exec, node, params->eventRecord.event);
      default: refuse(params->type);
    }
  });
}
