#include "work.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernel_call.hpp"

namespace hipshot::differential {
namespace {

using Kind = Work::Kind;

constexpr size_t kWord = sizeof(unsigned);

void applyOnHost(void* mix) { static_cast<const Mix*>(mix)->apply(); }

}  // namespace

Work::Work(const Cells& cells, Kind kind, int gpu, Cell output, Cell first, Cell second,
           unsigned salt, unsigned length)
    : kind(kind),
      gpu(gpu),
      output(output),
      first(first),
      second(second),
      length(length),
      mix{cells.address(output), cells.address(output), cells.address(first), cells.address(second),
          salt} {}

size_t Work::copiedBytes() const { return (length - 1) * kSpacingBytes + kWord; }

Access Work::access() const {
  if (isCopy()) return {cellsFrom(first, length), cellsFrom(output, length)};
  Access access;
  access.writes.set(output);
  if (kind != Kind::Fill && kind != Kind::WriteValue) access.reads.set(first).set(second);
  return access;
}

std::string Work::text() const {
  if (isCopy()) {
    return fmt::format("copy on GPU {}: {} bytes to cell {} from {}", gpu, copiedBytes(), output,
                       first);
  }
  if (kind == Kind::Fill || kind == Kind::WriteValue) {
    return fmt::format("{} on GPU {}: cell {}", kind == Kind::Fill ? "fill" : "value write", gpu,
                       output);
  }
  constexpr std::array kNames = {"kernel", "scratch kernel", "host call", "staged kernel"};
  return fmt::format("{} on GPU {}: cell {} from {} and {}", kNames.at(static_cast<size_t>(kind)),
                     gpu, output, first, second);
}

void Work::applyTo(Values& model) const {
  if (kind == Kind::Fill || kind == Kind::WriteValue) {
    model[output] = mix.salt;
  } else if (isCopy()) {
    std::copy_n(&model[first], length, &model[output]);
  } else {
    Mix{&model[output], &model[output], &model[first], &model[second], mix.salt}.apply();
  }
}

void Work::enqueue(hipStream_t stream) const {
  switch (kind) {
    case Kind::Kernel:
    case Kind::ScratchKernel: return KernelCall(mix, kind == Kind::ScratchKernel).launch(stream);
    case Kind::HostCall:
      return HIP_CALL(hipLaunchHostFunc, stream, applyOnHost, const_cast<Mix*>(&mix));
    case Kind::Staged: {
      void* word = nullptr;
      HIP_CALL(hipMallocAsync, &word, kWord, stream);
      KernelCall(mix.into(static_cast<unsigned*>(word))).launch(stream);
      HIP_CALL(hipMemcpyAsync, mix.output, word, kWord, hipMemcpyDefault, stream);
      return HIP_CALL(hipFreeAsync, word, stream);
    }
    case Kind::Copy:
    case Kind::LargeCopy:
      return HIP_CALL(hipMemcpyAsync, mix.output, mix.first, copiedBytes(), hipMemcpyDefault,
                      stream);
    case Kind::Fill:
      return HIP_CALL(hipMemsetD32Async, mix.output, static_cast<int>(mix.salt), 1, stream);
    case Kind::WriteValue: return HIP_CALL(hipStreamWriteValue32, stream, mix.output, mix.salt, 0);
  }
}

// Passes the calls that add such a node, set it in a template and set it in an exec, and then the
// arguments that they end in.
void Work::withNodeCalls(const auto& use) const {
  if (isCopy()) {
    use(hipGraphAddMemcpyNode1D, hipGraphMemcpyNodeSetParams1D, hipGraphExecMemcpyNodeSetParams1D,
        mix.output, mix.first, copiedBytes(), hipMemcpyDefault);
  } else if (kind == Kind::Fill) {
    const hipMemsetParams fill = {mix.output, kWord, 1, 0, mix.salt, 1};
    use(hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams, &fill);
  } else if (kind == Kind::HostCall) {
    const hipHostNodeParams call = {applyOnHost, const_cast<Mix*>(&mix)};
    use(hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams, &call);
  } else {
    const KernelCall call(mix, kind == Kind::ScratchKernel);
    use(hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams,
        &call.params);
  }
}

NodeHandles Work::addTo(hipGraph_t graph, std::span<const hipGraphNode_t> after) const {
  hipGraphNode_t node = nullptr;
  if (kind != Kind::Staged) {
    withNodeCalls([&](auto addNode, auto, auto, auto... arguments) {
      HIP_CALL(addNode, &node, graph, after.data(), after.size(), arguments...);
    });
    return {node};
  }
  void* word = nullptr;
  hipGraphNode_t allocation = addAllocation(graph, after, kWord, word);
  const KernelCall call(mix.into(static_cast<unsigned*>(word)));
  hipGraphNode_t kernel = nullptr;
  HIP_CALL(hipGraphAddKernelNode, &kernel, graph, &allocation, 1, &call.params);
  HIP_CALL(hipGraphAddMemcpyNode1D, &node, graph, &kernel, 1, mix.output, word, kWord,
           hipMemcpyDefault);
  NodeHandles handles;
  HIP_CALL(hipGraphAddMemFreeNode, &handles.last, graph, &node, 1, word);
  return handles;
}

hipGraphNode_t Work::addAllocation(hipGraph_t graph, std::span<const hipGraphNode_t> after,
                                   size_t bytes, void*& block) const {
  hipMemAllocNodeParams params = {.bytesize = bytes};
  params.poolProps.allocType = hipMemAllocationTypePinned;
  params.poolProps.location = {hipMemLocationTypeDevice, gpu};
  hipGraphNode_t node = nullptr;
  HIP_CALL(hipGraphAddMemAllocNode, &node, graph, after.data(), after.size(), &params);
  block = params.dptr;
  return node;
}

void Work::setNode(hipGraphExec_t exec, hipGraphNode_t node) const {
  withNodeCalls([&](auto, auto setInTemplate, auto setInExec, auto... arguments) {
    if (exec == nullptr) return HIP_CALL(setInTemplate, node, arguments...);
    HIP_CALL(setInExec, exec, node, arguments...);
  });
}

}  // namespace hipshot::differential
