// Executable graphs as a whole. Edits of single nodes are with the nodes' other entry points.

#include <bit>
#include <cstdio>

#include "abi/graph/nodes.hpp"
#include "abi/observation/late_tool.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

constexpr uint64_t kPlainFlags =
    hipGraphInstantiateFlagAutoFreeOnLaunch | hipGraphInstantiateFlagUseNodePriority;

void instantiate(hipGraphExec_t* exec, hipGraph_t graph, uint64_t flags, uint64_t knownFlags) {
  hipGraphExec_t& created = deref(exec);
  require((flags & ~knownFlags) == 0, "unknown instantiation flags");
  require(flags == kPlainFlags || std::popcount(flags) <= 1, "those flags do not go together");
  created = graph::Exec::instantiate(*HeldGraph(graph), currentDevice(), flags);
}

ExecNode switchableNodeOf(hipGraphExec_t exec, hipGraphNode_t handle) {
  const graph::Node& node = nodeOf(handle);
  require(node.type == hipGraphNodeTypeKernel || node.type == hipGraphNodeTypeMemcpy ||
              node.type == hipGraphNodeTypeMemset,
          "only kernel, copy and memset nodes can be disabled");
  return {exec, node};
}

}  // namespace

hipError_t hipGraphInstantiate(hipGraphExec_t* exec, hipGraph_t graph,
                               hipGraphNode_t* /*errorNode*/, char* log, size_t logBytes) {
  return call([&] {
    try {
      instantiate(exec, graph, 0, 0);
    } catch (const Error& error) {
      if (log != nullptr) std::snprintf(log, logBytes, "%s", error.what());
      throw;
    }
  });
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* exec, hipGraph_t graph,
                                        unsigned long long flags) {
  return call([&] { instantiate(exec, graph, flags, kPlainFlags); });
}

hipError_t hipGraphInstantiateWithParams(hipGraphExec_t* exec, hipGraph_t graph,
                                         hipGraphInstantiateParams* params) {
  return call([&] {
    hipGraphInstantiateParams& request = deref(params);
    request.errNode_out = nullptr;
    request.result_out = hipGraphInstantiateError;
    const bool uploads = (request.flags & hipGraphInstantiateFlagUpload) != 0;
    instantiate(exec, graph, request.flags,
                kPlainFlags | hipGraphInstantiateFlagUpload | hipGraphInstantiateFlagDeviceLaunch);
    try {
      if (uploads) execOf(*exec).upload(streamOf(request.uploadStream));
    } catch (...) {
      execOf(std::exchange(*exec, nullptr)).destroy();
      throw;
    }
    request.result_out = hipGraphInstantiateSuccess;
  });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t exec) {
  return call([&] { execOf(exec).destroy(); });
}

hipError_t hipGraphExecGetFlags(hipGraphExec_t exec, unsigned long long* flags) {
  return call([&] { deref(flags) = execOf(exec).flags(); });
}

hipError_t hipGraphUpload(hipGraphExec_t exec, hipStream_t stream) {
  return call([&] {
    graph::Exec& uploaded = execOf(exec);
    uploaded.upload(streamOf(stream));
  });
}

hipError_t hipGraphLaunch(hipGraphExec_t exec, hipStream_t stream) {
  return call([&] {
    noticeLateTool();
    graph::Exec& launched = execOf(exec);
    stream::Stream& target = streamOf(stream);
    graph::capture::checkUncapturable(target);
    launched.launch(target);
  });
}

hipError_t hipGraphLaunch_spt(hipGraphExec_t exec, hipStream_t stream) {
  return hipGraphLaunch(exec, perThreadIfNull(stream));
}

hipError_t hipGraphExecUpdate(hipGraphExec_t exec, hipGraph_t graph, hipGraphNode_t* errorNode,
                              hipGraphExecUpdateResult* result) {
  return call([&] {
    graph::Exec& updated = execOf(exec);
    const HeldGraph newer(graph);
    hipGraphNode_t& culprit = deref(errorNode);
    deref(result) = hipGraphExecUpdateError;
    culprit = nullptr;
    const auto failure = updated.update(*newer);
    *result = failure ? failure->reason : hipGraphExecUpdateSuccess;
    if (failure && failure->node != nullptr) culprit = failure->node->handle;
    require(!failure, hipErrorGraphExecUpdateFailure, "the graph differs too much from the exec");
  });
}

hipError_t hipGraphNodeSetEnabled(hipGraphExec_t exec, hipGraphNode_t node, unsigned enabled) {
  return call([&] {
    const ExecNode target = switchableNodeOf(exec, node);
    target.exec.setEnabled(target.vertex, enabled != 0);
  });
}

hipError_t hipGraphNodeGetEnabled(hipGraphExec_t exec, hipGraphNode_t node, unsigned* enabled) {
  return call([&] {
    const ExecNode target = switchableNodeOf(exec, node);
    deref(enabled) = target.exec.isEnabled(target.vertex) ? 1 : 0;
  });
}
