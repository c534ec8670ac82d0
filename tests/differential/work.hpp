// What a stream or a node does to the cells, in each form that HIP can be told it.

#pragma once

#include <span>
#include <string>

#include "cells.hpp"
#include "kernels.hpp"

namespace hipshot::differential {

// The nodes that stand for one piece of work: what follows it depends on `last`.
struct NodeHandles {
  hipGraphNode_t first = nullptr;
  hipGraphNode_t last = nullptr;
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
    Fill,
    WriteValue,  // in streams only
  };

  Work(const Cells& cells, Kind kind, int gpu, Cell output, Cell first, Cell second, unsigned salt);

  Access access() const;
  std::string text() const;
  void applyTo(Values& model) const;

  // These need `gpu` to be the current device, and throw if a call fails.
  void enqueue(hipStream_t stream) const;
  NodeHandles addTo(hipGraph_t graph, std::span<const hipGraphNode_t> after) const;
  // Of the template if `exec` is null. Not for Staged.
  void setNode(hipGraphExec_t exec, hipGraphNode_t node) const;

  const Kind kind;
  const int gpu;
  const Cell output;
  const Cell first;  // a copy's source
  const Cell second;
  const Mix mix;

 private:
  void withNodeCalls(const auto& use) const;
};

}  // namespace hipshot::differential
