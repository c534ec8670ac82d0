// Nodes that copy, fill, or write and wait for words.

#include "abi/graph/nodes.hpp"
#include "abi/memory/transfers.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using graph::Node;
using work::Copy;
using work::Fill;
using work::Work;

namespace {

constexpr auto kCopy = hipGraphNodeTypeMemcpy;
constexpr auto kFill = hipGraphNodeTypeMemset;
constexpr auto kBatch = hipGraphNodeTypeBatchMemOp;

NodeContent copyContent(const work::Operation& copy) { return {kCopy, Work::create(copy)}; }

NodeContent linearContent(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return copyContent(copyOf(kForNode, to, from, bytes, kind));
}

NodeContent toSymbolContent(const void* symbol, const void* from, size_t bytes, size_t offset,
                            hipMemcpyKind kind) {
  return copyContent(copyToSymbol(kForNode, symbol, from, bytes, offset, kind));
}

NodeContent fromSymbolContent(void* to, const void* symbol, size_t bytes, size_t offset,
                              hipMemcpyKind kind) {
  return copyContent(copyFromSymbol(kForNode, to, symbol, bytes, offset, kind));
}

NodeContent contentOf(const hipMemcpy3DParms& params) {
  return {kCopy, Work::create(copyOf(kForNode, params)), params};
}

NodeContent contentOf(const hipMemsetParams& params) {
  NodeContent content = {kFill, Work::create(fillOf(kForNode, params))};
  const hipMemsetParams told = memsetParamsOf(std::get<Fill>(content.work->operation()));
  const auto fieldsOf = [](const hipMemsetParams& p) {
    return std::tie(p.dst, p.elementSize, p.height, p.pitch, p.value, p.width);
  };
  if (fieldsOf(told) != fieldsOf(params)) content.description = params;
  return content;
}

NodeContent contentOf(const HIP_MEMCPY3D& params) {
  return {kCopy, Work::create(copyOf(kForNode, params)), params};
}

NodeContent contentOf(const hipBatchMemOpNodeParams& params) {
  require(params.flags == 0, "a batch takes no flags");
  device::Device& device = currentDevice();
  const auto accesses = wordAccessesOf(device, {params.paramArray, params.count});
  return {kBatch, Work::create(work::WordAccesses{&device, accesses}), params};
}

hipMemsetParams runtimeFormOf(const release::DriverMemsetParams& params) {
  return {params.dst, params.elementSize, params.height, params.pitch, params.value, params.width};
}

// The setters refuse this, though the calls that add a node take it.
void requireDistinct(const void* to, const void* from) {
  require(to == nullptr || to != from, "the source is also the destination");
}

void requireSameOwner(const work::Region& older, const work::Region& newer) {
  require(older.owner < 0 || newer.owner < 0 || older.owner == newer.owner,
          "an exec cannot move a node to another GPU's memory");
}

// An edit of an executable graph, which HIP lets change less than a template's setter.
class TransferEdit {
 public:
  TransferEdit(hipGraphExec_t exec, hipGraphNode_t node, hipGraphNodeType type)
      : target_(exec, node, type), older_(target_.exec.workOf(target_.vertex)) {}

  // The new parameters' kind is judged before the rest of them.
  TransferEdit(hipGraphExec_t exec, hipGraphNode_t node, hipMemcpyKind kind)
      : TransferEdit(exec, node, kCopy) {
    const auto* older = std::get_if<Copy>(&older_->operation());
    require(older == nullptr || older->kind == kind, "an exec cannot change a copy's kind");
  }

  void setCopy(NodeContent&& content) const { target_.set(std::move(content)); }

  void setSymbolCopy(NodeContent&& content) const {
    if (const auto* older = std::get_if<Copy>(&older_->operation())) {
      const auto& newer = std::get<Copy>(content.work->operation());
      requireSameOwner(older->to, newer.to);
      requireSameOwner(older->from, newer.from);
    }
    target_.set(std::move(content));
  }

  void setFill(NodeContent&& content) const {
    const auto& older = std::get<Fill>(older_->operation());
    const auto& newer = std::get<Fill>(content.work->operation());
    requireSameOwner(older.to, newer.to);
    require(newer.extent.height == 1 || newer.extent == older.extent,
            "an exec cannot resize a two-dimensional memset");
    target_.set(std::move(content));
  }

 private:
  const ExecNode target_;
  const Ref<const Work> older_;
};

// The node's work in the words it was given in, or else as `describe` puts it.
template <class Words, class Operation>
Words describeAs(const Node& node, Words (*describe)(const Operation&)) {
  if (const auto* given = descriptionOf<Words>(node)) return *given;
  const auto* operation = node.operation<Operation>();
  return operation != nullptr ? describe(*operation) : Words{};
}

}  // namespace

// Copies in three dimensions.

hipError_t hipGraphAddMemcpyNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* dependencies, size_t count,
                                 const hipMemcpy3DParms* params) {
  return call([&] { NewNode(node, graph, dependencies, count).add(contentOf(deref(params))); });
}

hipError_t hipGraphMemcpyNodeGetParams(hipGraphNode_t node, hipMemcpy3DParms* params) {
  return call([&] { deref(params) = describeAs(nodeOf(node, kCopy), memcpyParamsOf); });
}

hipError_t hipGraphMemcpyNodeSetParams(hipGraphNode_t node, const hipMemcpy3DParms* params) {
  return call([&] { setContent(nodeOf(node, kCopy), contentOf(deref(params))); });
}

hipError_t hipGraphExecMemcpyNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                           hipMemcpy3DParms* params) {
  return call([&] { TransferEdit(exec, node, deref(params).kind).setCopy(contentOf(*params)); });
}

hipError_t hipDrvGraphAddMemcpyNode(hipGraphNode_t* node, hipGraph_t graph,
                                    const hipGraphNode_t* dependencies, size_t count,
                                    const HIP_MEMCPY3D* params, hipCtx_t context) {
  return call([&] {
    require(context != nullptr, "the context is null");
    NewNode(node, graph, dependencies, count).add(contentOf(deref(params)));
  });
}

hipError_t hipDrvGraphMemcpyNodeGetParams(hipGraphNode_t node, HIP_MEMCPY3D* params) {
  return call([&] { deref(params) = describeAs(nodeOf(node, kCopy), driverMemcpyParamsOf); });
}

hipError_t hipDrvGraphMemcpyNodeSetParams(hipGraphNode_t node, const HIP_MEMCPY3D* params) {
  return call([&] { setContent(nodeOf(node, kCopy), contentOf(deref(params))); });
}

hipError_t hipDrvGraphExecMemcpyNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                              const HIP_MEMCPY3D* params, hipCtx_t /*context*/) {
  return call([&] { ExecNode(exec, node, kCopy).set(contentOf(deref(params))); });
}

// Copies in one dimension.

hipError_t hipGraphAddMemcpyNode1D(hipGraphNode_t* node, hipGraph_t graph,
                                   const hipGraphNode_t* dependencies, size_t count, void* to,
                                   const void* from, size_t bytes, hipMemcpyKind kind) {
  return call(
      [&] { NewNode(node, graph, dependencies, count).add(linearContent(to, from, bytes, kind)); });
}

hipError_t hipGraphMemcpyNodeSetParams1D(hipGraphNode_t node, void* to, const void* from,
                                         size_t bytes, hipMemcpyKind kind) {
  return call([&] {
    requireDistinct(to, from);
    setContent(nodeOf(node, kCopy), linearContent(to, from, bytes, kind));
  });
}

hipError_t hipGraphExecMemcpyNodeSetParams1D(hipGraphExec_t exec, hipGraphNode_t node, void* to,
                                             const void* from, size_t bytes, hipMemcpyKind kind) {
  return call([&] {
    requireDistinct(to, from);
    TransferEdit(exec, node, kind).setCopy(linearContent(to, from, bytes, kind));
  });
}

// Copies to and from symbols.

hipError_t hipGraphAddMemcpyNodeToSymbol(hipGraphNode_t* node, hipGraph_t graph,
                                         const hipGraphNode_t* dependencies, size_t count,
                                         const void* symbol, const void* from, size_t bytes,
                                         size_t offset, hipMemcpyKind kind) {
  return call([&] {
    NewNode(node, graph, dependencies, count)
        .add(toSymbolContent(symbol, from, bytes, offset, kind));
  });
}

hipError_t hipGraphMemcpyNodeSetParamsToSymbol(hipGraphNode_t node, const void* symbol,
                                               const void* from, size_t bytes, size_t offset,
                                               hipMemcpyKind kind) {
  return call([&] {
    requireDistinct(symbol, from);
    setContent(nodeOf(node, kCopy), toSymbolContent(symbol, from, bytes, offset, kind));
  });
}

hipError_t hipGraphExecMemcpyNodeSetParamsToSymbol(hipGraphExec_t exec, hipGraphNode_t node,
                                                   const void* symbol, const void* from,
                                                   size_t bytes, size_t offset,
                                                   hipMemcpyKind kind) {
  return call([&] {
    requireDistinct(symbol, from);
    TransferEdit(exec, node, kind)
        .setSymbolCopy(toSymbolContent(symbol, from, bytes, offset, kind));
  });
}

hipError_t hipGraphAddMemcpyNodeFromSymbol(hipGraphNode_t* node, hipGraph_t graph,
                                           const hipGraphNode_t* dependencies, size_t count,
                                           void* to, const void* symbol, size_t bytes,
                                           size_t offset, hipMemcpyKind kind) {
  return call([&] {
    NewNode(node, graph, dependencies, count)
        .add(fromSymbolContent(to, symbol, bytes, offset, kind));
  });
}

hipError_t hipGraphMemcpyNodeSetParamsFromSymbol(hipGraphNode_t node, void* to, const void* symbol,
                                                 size_t bytes, size_t offset, hipMemcpyKind kind) {
  return call([&] {
    requireDistinct(to, symbol);
    setContent(nodeOf(node, kCopy), fromSymbolContent(to, symbol, bytes, offset, kind));
  });
}

hipError_t hipGraphExecMemcpyNodeSetParamsFromSymbol(hipGraphExec_t exec, hipGraphNode_t node,
                                                     void* to, const void* symbol, size_t bytes,
                                                     size_t offset, hipMemcpyKind kind) {
  return call([&] {
    requireDistinct(to, symbol);
    TransferEdit(exec, node, kind)
        .setSymbolCopy(fromSymbolContent(to, symbol, bytes, offset, kind));
  });
}

// Fills.

hipError_t hipGraphAddMemsetNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* dependencies, size_t count,
                                 const hipMemsetParams* params) {
  return call([&] { NewNode(node, graph, dependencies, count).add(contentOf(deref(params))); });
}

hipError_t hipDrvGraphAddMemsetNode(hipGraphNode_t* node, hipGraph_t graph,
                                    const hipGraphNode_t* dependencies, size_t count,
                                    const release::DriverMemsetParams* params,
                                    hipCtx_t /*context*/) {
  return call([&] {
    NewNode(node, graph, dependencies, count).add(contentOf(runtimeFormOf(deref(params))));
  });
}

hipError_t hipGraphMemsetNodeGetParams(hipGraphNode_t node, hipMemsetParams* params) {
  return call([&] { deref(params) = describeAs(nodeOf(node, kFill), memsetParamsOf); });
}

hipError_t hipGraphMemsetNodeSetParams(hipGraphNode_t node, const hipMemsetParams* params) {
  return call([&] { setContent(nodeOf(node, kFill), contentOf(deref(params))); });
}

hipError_t hipGraphExecMemsetNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                           const hipMemsetParams* params) {
  return call([&] { TransferEdit(exec, node, kFill).setFill(contentOf(deref(params))); });
}

hipError_t hipDrvGraphExecMemsetNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                              const release::DriverMemsetParams* params,
                                              hipCtx_t /*context*/) {
  return call(
      [&] { TransferEdit(exec, node, kFill).setFill(contentOf(runtimeFormOf(deref(params)))); });
}

// Batches of word writes and waits.

hipError_t hipGraphAddBatchMemOpNode(hipGraphNode_t* node, hipGraph_t graph,
                                     const hipGraphNode_t* dependencies, size_t count,
                                     const hipBatchMemOpNodeParams* params) {
  return call([&] { NewNode(node, graph, dependencies, count).add(contentOf(deref(params))); });
}

hipError_t hipGraphBatchMemOpNodeGetParams(hipGraphNode_t node, hipBatchMemOpNodeParams* params) {
  return call([&] {
    Node& asked = nodeOf(node, kBatch);
    hipBatchMemOpNodeParams& answer = deref(params);
    const auto describe = [&](graph::NodeNotes::Lent& lent) {
      lent.memoryOperations.clear();
      for (const work::WordAccess& access : asked.operation<work::WordAccesses>()->accesses) {
        lent.memoryOperations.push_back(memOpParamsOf(access));
      }
    };
    auto& operations = lend(asked, describe).memoryOperations;
    const auto* given = descriptionOf<hipBatchMemOpNodeParams>(asked);
    answer = {given != nullptr ? given->ctx : nullptr, static_cast<unsigned>(operations.size()),
              operations.data(), 0};
  });
}

hipError_t hipGraphBatchMemOpNodeSetParams(hipGraphNode_t node, hipBatchMemOpNodeParams* params) {
  return call([&] { setContent(nodeOf(node, kBatch), contentOf(deref(params))); });
}

hipError_t hipGraphExecBatchMemOpNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                               const hipBatchMemOpNodeParams* params) {
  return call([&] { ExecNode(exec, node, kBatch).set(contentOf(deref(params))); });
}
