#pragma once

#include <hipshot/conditional.h>

#include "support.hpp"

namespace test {

inline constexpr const char* kHasNoConditionals = "has no conditional nodes";

// One that each launch starts with `value`.
inline hipGraphConditionalHandle makeCondition(hipGraph_t graph, unsigned value) {
  hipGraphConditionalHandle handle = 0;
  REQUIRE_OK(hipGraphConditionalHandleCreate(&handle, graph, value, hipGraphCondAssignDefault));
  return handle;
}

inline hipGraphNodeParams conditionalParams(hipGraphConditionalHandle handle,
                                            hipGraphConditionalNodeType type, unsigned size) {
  hipGraphNodeParams params = {hipGraphNodeTypeConditional};
  params.conditional = {handle, type, size};
  return params;
}

struct Conditional {
  hipGraphNode_t node = nullptr;
  std::vector<hipGraph_t> bodies;
};

inline Conditional addConditional(hipGraph_t graph, const std::vector<hipGraphNode_t>& after,
                                  hipGraphConditionalHandle handle,
                                  hipGraphConditionalNodeType type, unsigned size = 1) {
  hipGraphNodeParams params = conditionalParams(handle, type, size);
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddNode(&node, graph, after.data(), after.size(), &params));
  return {node, {params.conditional.phGraph_out, params.conditional.phGraph_out + size}};
}

}  // namespace test
