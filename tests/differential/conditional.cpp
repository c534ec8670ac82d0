#include "conditional.hpp"

#include <fmt/format.h>

namespace hipshot::differential {
namespace {

hipGraphNode_t addKernel(hipGraph_t graph, std::span<const hipGraphNode_t> after, void* kernel,
                         auto... values) {
  std::array<void*, sizeof...(values)> arguments = {static_cast<void*>(&values)...};
  const hipKernelNodeParams params = {
      .blockDim = 1, .func = kernel, .gridDim = 1, .kernelParams = arguments.data()};
  hipGraphNode_t node = nullptr;
  HIP_CALL(hipGraphAddKernelNode, &node, graph, after.data(), after.size(), &params);
  return node;
}

}  // namespace

NodeHandles Steering::addTo(hipGraph_t graph, std::span<const hipGraphNode_t> after,
                            hipConditionalNodeParams& params) const {
  hipGraphNodeParams node = {hipGraphNodeTypeConditional};
  node.conditional = {.type = type, .size = bodyCount};
  HIP_CALL(hipSetDevice, gpu);
  HIP_CALL(hipGraphConditionalHandleCreate, &node.conditional.handle, graph, defaultValue,
           hipGraphCondAssignDefault);
  hipGraphNode_t deciding = nullptr;
  if (decider != nullptr) {
    deciding =
        addKernel(graph, after, decideKernel(), decider->mix, node.conditional.handle, bodyCount);
    after = {&deciding, 1};
  }
  NodeHandles handles;
  HIP_CALL(hipGraphAddNode, &handles.last, graph, after.data(), after.size(), &node);
  params = node.conditional;
  return handles;
}

void Steering::addCounterTo(std::span<const hipGraphNode_t> after,
                            const hipConditionalNodeParams& params) const {
  HIP_CALL(hipSetDevice, gpu);
  addKernel(params.phGraph_out[0], after, countRoundKernel(), counter->mix.output, params.handle);
}

unsigned Steering::decide(Values& model, unsigned value) const {
  if (decider == nullptr) return value;
  decider->applyTo(model);
  return decisionFrom(model[decider->output], bodyCount);
}

unsigned Steering::countRound(Values& model) const {
  return model[counter->output] = nextRound(model[counter->output]);
}

Access Steering::access() const {
  Access all = decider != nullptr ? decider->access() : Access{};
  if (counter != nullptr) all.writes.set(counter->output);
  return all;
}

std::string Steering::text() const {
  constexpr std::array kNames = {"if", "while", "switch"};
  return fmt::format(
      "{} on GPU {}, default {}{}{}", kNames.at(type), gpu, defaultValue,
      decider != nullptr ? ", decided by a " + decider->text() : "",
      counter != nullptr ? fmt::format(", counted in cell {}", counter->output) : "");
}

}  // namespace hipshot::differential
