// What a stream or a node does to the cells, in each form that HIP can be told it.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "cells.hpp"
#include "kernels.hpp"

namespace hipshot::differential {

// The nodes that stand for one node of the model.
struct NodeHandles {
  hipGraphNode_t last = nullptr;                 // What follows depends on it.
  std::vector<std::vector<NodeHandles>> bodies;  // of a conditional node
};

// Host calls point to it, so it stays as it is, and where it is, until its program has ended.
class Work {
 public:
  enum class Kind {
    Kernel,
    ScratchKernel,
    HostCall,
    Staged,  // allocates a word, runs the kernel into it, copies it to the output and frees it
    Copy,
    LargeCopy,  // of several spaced cells, and all that lies between them
    Fill,
    WriteValue,  // in streams only
  };

  Work(const Cells& cells, Kind kind, int gpu, Cell output, Cell first, Cell second, unsigned salt,
       unsigned length = 1);

  bool isCopy() const { return kind == Kind::Copy || kind == Kind::LargeCopy; }
  Access access() const;
  std::string text() const;
  void applyTo(Values& model) const;

  // These need `gpu` to be the current device, and throw if a call fails.
  void enqueue(hipStream_t stream) const;
  NodeHandles addTo(hipGraph_t graph, std::span<const hipGraphNode_t> after) const;
  hipGraphNode_t addAllocation(hipGraph_t graph, std::span<const hipGraphNode_t> after,
                               size_t bytes, void*& block) const;
  // Of the template if `exec` is null. Not for Staged.
  void setNode(hipGraphExec_t exec, hipGraphNode_t node) const;

  const Kind kind;
  const int gpu;
  const Cell output;
  const Cell first;  // a copy's source
  const Cell second;
  const unsigned length;  // of a copy, in cells
  const Mix mix;

 private:
  size_t copiedBytes() const;
  void withNodeCalls(const auto& use) const;
};

}  // namespace hipshot::differential
