#include "abi/code/kernel_launch.hpp"
#include "abi/graph/nodes.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using graph::Node;
using graph::NodeNotes;
using work::KernelLaunch;

namespace {

constexpr auto kKernel = hipGraphNodeTypeKernel;

NodeContent contentOf(const hipKernelNodeParams& params, device::Device& device, bool cooperative) {
  const PackedLaunch launch(LaunchApi::Graph, device, LaunchRequest::of(params, cooperative));
  NodeContent content = {kKernel, work::Work::create(launch.operation())};
  if (params.kernelParams == nullptr && params.extra != nullptr) {
    content.description = NodeNotes::PackedArguments{};
  }
  return content;
}

const KernelLaunch& launchOf(const Node& node) { return *node.operation<KernelLaunch>(); }

// A last, partial workgroup counts as a whole one.
dim3 gridOf(const aql::Geometry& geometry) {
  const auto along = [&](size_t axis) {
    return geometry.blocks[axis] + (geometry.remainder[axis] != 0 ? 1 : 0);
  };
  return {along(0), along(1), along(2)};
}

void copyArguments(const KernelLaunch& launch, bool packed, NodeNotes::Lent& lent) {
  lent.arguments.assign(launch.arguments.begin(), launch.arguments.end());
  lent.argumentBytes = lent.arguments.size();
  lent.pointers.clear();
  if (packed) {
    lent.pointers = {HIP_LAUNCH_PARAM_BUFFER_POINTER, lent.arguments.data(),
                     HIP_LAUNCH_PARAM_BUFFER_SIZE, &lent.argumentBytes, HIP_LAUNCH_PARAM_END};
    return;
  }
  for (const code::Kernel::Parameter& parameter : launch.kernel->parameters) {
    lent.pointers.push_back(lent.arguments.data() + parameter.offset);
  }
}

NodeNotes::KernelAttributes attributesOf(const Node& node) {
  auto attributes = node.notes ? node.notes->attributes : NodeNotes::KernelAttributes{};
  if (attributes.cooperative == 0 && launchOf(node).cooperative) attributes.cooperative = 1;
  return attributes;
}

// Only `cooperative` changes the launch. The others are hints, which AMD's GPUs have no use for.
void setAttributes(Node& node, const NodeNotes::KernelAttributes& attributes) {
  NodeNotes& notes = notesOf(node);
  KernelLaunch launch = launchOf(node);
  if (launch.cooperative != (attributes.cooperative != 0)) {
    launch.cooperative = !launch.cooperative;
    if (launch.cooperative) requireCooperativeFit(launch);
    node.work = work::Work::create(launch);
  }
  notes.attributes = attributes;
}

hipAccessPolicyWindow checked(const hipAccessPolicyWindow& window) {
  require(window.hitRatio >= 0 && window.hitRatio <= 1, "the hit ratio is not between 0 and 1");
  require(window.missProp != hipAccessPropertyPersisting, "a miss cannot persist");
  require(window.num_bytes == 0, "the GPU's largest access policy window has no bytes");
  return window;
}

}  // namespace

hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* dependencies, size_t count,
                                 const hipKernelNodeParams* params) {
  return call([&] {
    NewNode(node, graph, dependencies, count).add(contentOf(deref(params), currentDevice(), false));
  });
}

hipError_t hipGraphKernelNodeGetParams(hipGraphNode_t node, hipKernelNodeParams* params) {
  return call([&] {
    Node& asked = nodeOf(node, kKernel);
    hipKernelNodeParams& answer = deref(params);
    const KernelLaunch& launch = launchOf(asked);
    const bool packed = descriptionOf<NodeNotes::PackedArguments>(asked) != nullptr;
    void** pointers =
        lend(asked, [&](auto& lent) { copyArguments(launch, packed, lent); }).pointers.data();
    const auto& block = launch.geometry.blockSize;
    answer = {.blockDim = dim3(block[0], block[1], block[2]),
              .extra = packed ? pointers : nullptr,
              .func = const_cast<void*>(launch.function),
              .gridDim = gridOf(launch.geometry),
              .kernelParams = packed ? nullptr : pointers,
              .sharedMemBytes = launch.dynamicGroupBytes};
  });
}

hipError_t hipGraphKernelNodeSetParams(hipGraphNode_t node, const hipKernelNodeParams* params) {
  return call([&] {
    Node& target = nodeOf(node, kKernel);
    setContent(target, contentOf(deref(params), currentDevice(), launchOf(target).cooperative));
  });
}

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                           const hipKernelNodeParams* params) {
  return call([&] {
    const ExecNode target(exec, node, kKernel);
    target.exec.setLaunch(target.vertex, [&](device::Device& device, bool cooperative) {
      return PackedLaunch(LaunchApi::Graph, device, LaunchRequest::of(deref(params), cooperative));
    });
  });
}

hipError_t hipGraphKernelNodeGetAttribute(hipGraphNode_t node, hipKernelNodeAttrID attribute,
                                          hipKernelNodeAttrValue* value) {
  return call([&] {
    const NodeNotes::KernelAttributes attributes = attributesOf(nodeOf(node, kKernel));
    hipKernelNodeAttrValue& answer = deref(value);
    switch (attribute) {
      case hipKernelNodeAttributeAccessPolicyWindow:
        answer.accessPolicyWindow = attributes.window;
        break;
      case hipKernelNodeAttributeCooperative: answer.cooperative = attributes.cooperative; break;
      case hipKernelNodeAttributePriority: answer.priority = attributes.priority; break;
      default: fail(hipErrorInvalidValue, "unknown kernel node attribute");
    }
  });
}

hipError_t hipGraphKernelNodeSetAttribute(hipGraphNode_t node, hipKernelNodeAttrID attribute,
                                          const hipKernelNodeAttrValue* value) {
  return call([&] {
    Node& target = nodeOf(node, kKernel);
    const hipKernelNodeAttrValue& given = deref(value);
    NodeNotes::KernelAttributes attributes = attributesOf(target);
    switch (attribute) {
      case hipKernelNodeAttributeAccessPolicyWindow:
        attributes.window = checked(given.accessPolicyWindow);
        break;
      case hipKernelNodeAttributeCooperative: attributes.cooperative = given.cooperative; break;
      case hipKernelNodeAttributePriority: attributes.priority = given.priority; break;
      default: fail(hipErrorInvalidValue, "unknown kernel node attribute");
    }
    setAttributes(target, attributes);
  });
}

hipError_t hipGraphKernelNodeCopyAttributes(hipGraphNode_t from, hipGraphNode_t to) {
  return call([&] { setAttributes(nodeOf(to, kKernel), attributesOf(nodeOf(from, kKernel))); });
}
