// Checked calls of the public HIP API, for the command's probes and the benchmarks.

#pragma once

#include <hip/hip_runtime_api.h>
// HIP defines this as nothing for host compilers, which breaks the standard library's attributes.
#undef __noinline__

#include <stdexcept>
#include <string>

#include "../include/hipshot/conditional.h"

// Throws std::runtime_error, with the names of the error and the function.
#define HIP_CALL(function, ...) ::hipshot::tools::checkHip(function(__VA_ARGS__), #function)

namespace hipshot::tools {

inline void checkHip(hipError_t error, const char* function) {
  if (error != hipSuccess) [[unlikely]] {
    throw std::runtime_error(std::string(hipGetErrorName(error)) + " from " + function);
  }
}

// Adds a conditional node with one body and no dependencies. Its condition starts each launch as 1.
inline hipConditionalNodeParams addConditionalNode(hipGraph_t graph,
                                                   hipGraphConditionalNodeType type) {
  hipGraphNodeParams params = {hipGraphNodeTypeConditional};
  params.conditional = {.type = type, .size = 1};
  HIP_CALL(hipGraphConditionalHandleCreate, &params.conditional.handle, graph, 1,
           hipGraphCondAssignDefault);
  hipGraphNode_t node = nullptr;
  HIP_CALL(hipGraphAddNode, &node, graph, nullptr, 0, &params);
  return params.conditional;
}

}  // namespace hipshot::tools
