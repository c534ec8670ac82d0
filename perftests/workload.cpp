#include "workload.hpp"

#include <set>
#include <utility>

namespace hipshot::perf {
namespace {

// Device memory holds the source of copies, then the destinations of even and odd versions.
constexpr size_t kTransferBytes = 1024;

}  // namespace

Workload::Workload(Shape shape, std::uint64_t kernelTicks)
    : shape_(std::move(shape)), needsHandle_(shape_.nodes.size()), handles_(shape_.nodes.size()) {
  void* memory = nullptr;
  HIP_CALL(hipMalloc, &memory, 3 * kTransferBytes);
  memory_.reset(static_cast<char*>(memory));
  words_[0] = kernelTicks;
  for (size_t word = 0; word < arguments_.size(); ++word) arguments_[word] = &words_[word];
  for (size_t node = 0; node < shape_.nodes.size(); ++node) {
    if (shape_.continuesChain(node)) continue;
    for (const size_t earlier : shape_.nodes[node].dependencies) needsHandle_[earlier] = true;
  }
}

hipKernelNodeParams Workload::kernelParams(size_t node, unsigned version) {
  words_[1] = std::uint64_t{version} << 32 | node;
  return {.blockDim = dim3(1),
          .func = kernelAddress(shape_.nodes[node].kernel),
          .gridDim = dim3(1),
          .kernelParams = arguments_.data()};
}

hipMemcpy3DParms Workload::copyParams(unsigned version) const {
  const auto row = [](char* start) {
    return hipPitchedPtr{start, kTransferBytes, kTransferBytes, 1};
  };
  return {.srcPtr = row(memory_.get()),
          .dstPtr = row(memory_.get() + (1 + version % 2) * kTransferBytes),
          .extent = {kTransferBytes, 1, 1},
          .kind = hipMemcpyDeviceToDevice};
}

hipMemsetParams Workload::fillParams(unsigned version) const {
  return {.dst = memory_.get(),
          .elementSize = 1,
          .height = 1,
          .value = version % 256,
          .width = kTransferBytes};
}

void Workload::gatherDependencies(size_t node) {
  dependencies_.clear();
  for (const size_t earlier : shape_.nodes[node].dependencies) {
    dependencies_.push_back(handles_[earlier]);
  }
}

Graph Workload::build(unsigned version) {
  hipGraph_t graph = nullptr;
  HIP_CALL(hipGraphCreate, &graph, 0);
  Graph owner(graph);
  for (size_t node = 0; node < shape_.nodes.size(); ++node) {
    gatherDependencies(node);
    const size_t count = dependencies_.size();
    const hipGraphNode_t* after = count > 0 ? dependencies_.data() : nullptr;
    hipGraphNode_t* added = &handles_[node];
    switch (shape_.nodes[node].kind) {
      case Node::Kind::Kernel: {
        const hipKernelNodeParams params = kernelParams(node, version);
        HIP_CALL(hipGraphAddKernelNode, added, graph, after, count, &params);
        break;
      }
      case Node::Kind::Copy: {
        const hipMemcpy3DParms params = copyParams(version);
        HIP_CALL(hipGraphAddMemcpyNode, added, graph, after, count, &params);
        break;
      }
      case Node::Kind::Fill: {
        const hipMemsetParams params = fillParams(version);
        HIP_CALL(hipGraphAddMemsetNode, added, graph, after, count, &params);
        break;
      }
      case Node::Kind::Empty: HIP_CALL(hipGraphAddEmptyNode, added, graph, after, count); break;
    }
  }
  return owner;
}

Graph Workload::capture(const Stream& stream, unsigned version) {
  HIP_CALL(hipStreamBeginCapture, stream.get(), hipStreamCaptureModeRelaxed);
  for (size_t node = 0; node < shape_.nodes.size(); ++node) {
    if (!shape_.continuesChain(node)) {
      gatherDependencies(node);
      HIP_CALL(hipStreamUpdateCaptureDependencies, stream.get(),
               dependencies_.empty() ? nullptr : dependencies_.data(), dependencies_.size(),
               hipStreamSetCaptureDependencies);
    }
    enqueue(stream, node, version);
    if (needsHandle_[node]) {
      hipStreamCaptureStatus status{};
      const hipGraphNode_t* frontier = nullptr;
      size_t count = 0;
      HIP_CALL(hipStreamGetCaptureInfo_v2, stream.get(), &status, nullptr, nullptr, &frontier,
               &count);
      if (count != 1) throw std::runtime_error("the capture's frontier is not the last node");
      handles_[node] = *frontier;
    }
  }
  return endCapture(stream);
}

void Workload::enqueue(const Stream& stream, size_t node, unsigned version) {
  switch (shape_.nodes[node].kind) {
    case Node::Kind::Kernel: {
      const hipKernelNodeParams params = kernelParams(node, version);
      HIP_CALL(hipLaunchKernel, params.func, params.gridDim, params.blockDim, params.kernelParams,
               0, stream.get());
      break;
    }
    case Node::Kind::Copy: {
      const hipMemcpy3DParms params = copyParams(version);
      HIP_CALL(hipMemcpyAsync, params.dstPtr.ptr, params.srcPtr.ptr, kTransferBytes, params.kind,
               stream.get());
      break;
    }
    case Node::Kind::Fill: {
      const hipMemsetParams params = fillParams(version);
      HIP_CALL(hipMemsetAsync, params.dst, static_cast<int>(params.value), params.width,
               stream.get());
      break;
    }
    case Node::Kind::Empty: break;
  }
}

void Workload::edit(const Exec& exec, size_t node, unsigned version) {
  switch (shape_.nodes[node].kind) {
    case Node::Kind::Kernel: {
      const hipKernelNodeParams params = kernelParams(node, version);
      HIP_CALL(hipGraphExecKernelNodeSetParams, exec.get(), handles_[node], &params);
      break;
    }
    case Node::Kind::Copy: {
      hipMemcpy3DParms params = copyParams(version);
      HIP_CALL(hipGraphExecMemcpyNodeSetParams, exec.get(), handles_[node], &params);
      break;
    }
    case Node::Kind::Fill: {
      const hipMemsetParams params = fillParams(version);
      HIP_CALL(hipGraphExecMemsetNodeSetParams, exec.get(), handles_[node], &params);
      break;
    }
    case Node::Kind::Empty: break;
  }
}

void Workload::warmUp(const Stream& stream) {
  std::set<std::pair<Node::Kind, size_t>> seen;
  for (size_t node = 0; node < shape_.nodes.size(); ++node) {
    if (seen.emplace(shape_.nodes[node].kind, shape_.nodes[node].kernel).second) {
      enqueue(stream, node);
    }
  }
  finish(stream);
}

}  // namespace hipshot::perf
