// Nodes that give the GPU no work of their own: empty, child, host and event nodes.

#include "abi/graph/nodes.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using work::Work;

namespace {

constexpr auto kChild = hipGraphNodeTypeGraph;
constexpr auto kHost = hipGraphNodeTypeHost;
constexpr auto kRecord = hipGraphNodeTypeEventRecord;
constexpr auto kWait = hipGraphNodeTypeWaitEvent;

NodeContent contentOf(const hipHostNodeParams& params) {
  require(params.fn != nullptr, "the host function is null");
  return {kHost, Work::create(work::HostCall{params.fn, params.userData})};
}

NodeContent contentOf(const hipEventRecordNodeParams& params) {
  return {kRecord, Work::create(work::EventRecord{&eventOf(params.event, hipErrorInvalidValue)})};
}

NodeContent contentOf(const hipEventWaitNodeParams& params) {
  return {kWait, Work::create(work::EventWait{&eventOf(params.event, hipErrorInvalidValue)})};
}

}  // namespace

hipError_t hipGraphAddEmptyNode(hipGraphNode_t* node, hipGraph_t graph,
                                const hipGraphNode_t* dependencies, size_t count) {
  return call(
      [&] { NewNode(node, graph, dependencies, count).add({hipGraphNodeTypeEmpty, nullptr}); });
}

hipError_t hipGraphAddChildGraphNode(hipGraphNode_t* node, hipGraph_t graph,
                                     const hipGraphNode_t* dependencies, size_t count,
                                     hipGraph_t child) {
  return call([&] { NewNode(node, graph, dependencies, count).addChild(child); });
}

hipError_t hipGraphChildGraphNodeGetGraph(hipGraphNode_t node, hipGraph_t* child) {
  return call([&] { deref(child) = nodeOf(node, kChild).child->handle(); });
}

hipError_t hipGraphExecChildGraphNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                               hipGraph_t child) {
  return call([&] {
    const ExecNode target(exec, node, kChild);
    require(!target.exec.updateChild(target.vertex, graphOf(child)), hipErrorUnknown,
            "the graph differs too much from the child that it is to replace");
  });
}

hipError_t hipGraphAddHostNode(hipGraphNode_t* node, hipGraph_t graph,
                               const hipGraphNode_t* dependencies, size_t count,
                               const hipHostNodeParams* params) {
  return call([&] { NewNode(node, graph, dependencies, count).add(contentOf(deref(params))); });
}

hipError_t hipGraphHostNodeGetParams(hipGraphNode_t node, hipHostNodeParams* params) {
  return call([&] {
    const work::HostCall& hostCall = *nodeOf(node, kHost).operation<work::HostCall>();
    deref(params) = {hostCall.function, hostCall.data};
  });
}

hipError_t hipGraphHostNodeSetParams(hipGraphNode_t node, const hipHostNodeParams* params) {
  return call([&] { setContent(nodeOf(node, kHost), contentOf(deref(params))); });
}

hipError_t hipGraphExecHostNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                         const hipHostNodeParams* params) {
  return call([&] { ExecNode(exec, node, kHost).set(contentOf(deref(params))); });
}

hipError_t hipGraphAddEventRecordNode(hipGraphNode_t* node, hipGraph_t graph,
                                      const hipGraphNode_t* dependencies, size_t count,
                                      hipEvent_t event) {
  return call([&] {
    NewNode(node, graph, dependencies, count).add(contentOf(hipEventRecordNodeParams{event}));
  });
}

hipError_t hipGraphEventRecordNodeGetEvent(hipGraphNode_t node, hipEvent_t* event) {
  return call([&] {
    deref(event) = nodeOf(node, kRecord).operation<work::EventRecord>()->event->handle();
  });
}

hipError_t hipGraphEventRecordNodeSetEvent(hipGraphNode_t node, hipEvent_t event) {
  return call(
      [&] { setContent(nodeOf(node, kRecord), contentOf(hipEventRecordNodeParams{event})); });
}

hipError_t hipGraphExecEventRecordNodeSetEvent(hipGraphExec_t exec, hipGraphNode_t node,
                                               hipEvent_t event) {
  return call(
      [&] { ExecNode(exec, node, kRecord).set(contentOf(hipEventRecordNodeParams{event})); });
}

hipError_t hipGraphAddEventWaitNode(hipGraphNode_t* node, hipGraph_t graph,
                                    const hipGraphNode_t* dependencies, size_t count,
                                    hipEvent_t event) {
  return call([&] {
    NewNode(node, graph, dependencies, count).add(contentOf(hipEventWaitNodeParams{event}));
  });
}

hipError_t hipGraphEventWaitNodeGetEvent(hipGraphNode_t node, hipEvent_t* event) {
  return call(
      [&] { deref(event) = nodeOf(node, kWait).operation<work::EventWait>()->event->handle(); });
}

hipError_t hipGraphEventWaitNodeSetEvent(hipGraphNode_t node, hipEvent_t event) {
  return call([&] { setContent(nodeOf(node, kWait), contentOf(hipEventWaitNodeParams{event})); });
}

hipError_t hipGraphExecEventWaitNodeSetEvent(hipGraphExec_t exec, hipGraphNode_t node,
                                             hipEvent_t event) {
  return call([&] { ExecNode(exec, node, kWait).set(contentOf(hipEventWaitNodeParams{event})); });
}
