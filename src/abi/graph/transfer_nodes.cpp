// Nodes that copy, fill, or write and wait for words.

#include "abi/graph/nodes.hpp"
#include "abi/memory/transfers.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using graph::Node;
using stream::Copy;
using stream::Fill;
using stream::Work;

namespace {

constexpr auto kCopy = hipGraphNodeTypeMemcpy;
constexpr auto kFill = hipGraphNodeTypeMemset;
constexpr auto kBatch = hipGraphNodeTypeBatchMemOp;

NodeContent copyContent(const stream::Operation& operation) {
  require(std::holds_alternative<Copy>(operation), "a copy node needs something to copy");
  return {kCopy, Work::create(operation)};
}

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
  const auto* fill = std::get_if<Fill>(&content.work->operation());
  const hipMemsetParams told = fill != nullptr ? memsetParamsOf(*fill) : hipMemsetParams{};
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
  require(params.paramArray != nullptr && params.count != 0, "the batch is empty");
  require(params.flags == 0, "a batch takes no flags");
  device::Device& device = currentDevice();
  const auto accesses = wordAccessesOf(device, {params.paramArray, params.count});
  return {kBatch, Work::create(stream::WordAccesses{&device, accesses}), params};
}

hipMemsetParams runtimeFormOf(const HIP_MEMSET_NODE_PARAMS& params) {
  return {params.dst, params.elementSize, params.height, params.pitch, params.value, params.width};
}

// The setters refuse this, though the calls that add a node take it.
void requireDistinct(const void* to, const void* from) {
  require(to == nullptr || to != from, "the source is also the destination");
}

void requireSameOwner(const stream::Region& older, const stream::Region& newer) {
  require(older.owner < 0 || newer.owner < 0 || older.owner == newer.owner,
          "an edit of an executable graph cannot move a node to another GPU's memory");
}

// What HIP lets an edit of an executable graph change.
void requireEditable(const Copy& older, const Copy& newer) {
  require(older.kind == newer.kind, "an edit of an executable graph cannot change a copy's kind");
}

void requireSymbolEditable(const Copy& older, const Copy& newer) {
  requireEditable(older, newer);
  requireSameOwner(older.to, newer.to);
  requireSameOwner(older.from, newer.from);
}

void requireFillEditable(const Fill& older, const Fill& newer) {
  requireSameOwner(older.to, newer.to);
  require(newer.extent.height == 1 || newer.extent == older.extent,
          "an edit of an executable graph cannot resize a two-dimensional memset");
}

// Work of size zero, on either side, is free of the rule.
template <class Operation>
void edit(const ExecNode& target, NodeContent&& content,
          void (*rule)(const Operation& older, const Operation& newer)) {
  const Ref<const Work> work = target.exec.workOf(target.vertex);
  const auto* older = std::get_if<Operation>(&work->operation());
  const auto* newer = std::get_if<Operation>(&content.work->operation());
  if (older != nullptr && newer != nullptr) rule(*older, *newer);
  target.set(std::move(content));
}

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
  return call([&] { edit({exec, node, kCopy}, contentOf(deref(params)), requireEditable); });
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
    edit({exec, node, kCopy}, linearContent(to, from, bytes, kind), requireEditable);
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
    edit({exec, node, kCopy}, toSymbolContent(symbol, from, bytes, offset, kind),
         requireSymbolEditable);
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
    edit({exec, node, kCopy}, fromSymbolContent(to, symbol, bytes, offset, kind),
         requireSymbolEditable);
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
                                    const HIP_MEMSET_NODE_PARAMS* params, hipCtx_t /*context*/) {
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
  return call([&] { edit({exec, node, kFill}, contentOf(deref(params)), requireFillEditable); });
}

hipError_t hipDrvGraphExecMemsetNodeSetParams(hipGraphExec_t exec, hipGraphNode_t node,
                                              const HIP_MEMSET_NODE_PARAMS* params,
                                              hipCtx_t /*context*/) {
  return call([&] {
    edit({exec, node, kFill}, contentOf(runtimeFormOf(deref(params))), requireFillEditable);
  });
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
      for (const stream::WordAccess& access : asked.operation<stream::WordAccesses>()->accesses) {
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
