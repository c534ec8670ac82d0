#include "abi/graph/nodes.hpp"

using namespace hipshot;
using namespace hipshot::abi;
namespace capture = graph::capture;

namespace {

hipStreamCaptureMode checked(hipStreamCaptureMode mode) {
  require(mode == hipStreamCaptureModeGlobal || mode == hipStreamCaptureModeThreadLocal ||
              mode == hipStreamCaptureModeRelaxed,
          "unknown capture mode");
  return mode;
}

stream::Stream& originOf(hipStream_t handle) {
  stream::Stream& stream = streamOf(handle);
  require(!stream.isNull(), hipErrorStreamCaptureUnsupported, "the null stream cannot be captured");
  return stream;
}

}  // namespace

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  return call([&] {
    stream::Stream& origin = originOf(stream);
    capture::begin(origin, checked(mode), nullptr, {});
  });
}

hipError_t hipStreamBeginCaptureToGraph(hipStream_t stream, hipGraph_t graph,
                                        const hipGraphNode_t* dependencies,
                                        const hipGraphEdgeData* edgeData, size_t count,
                                        hipStreamCaptureMode mode) {
  return call([&] {
    require(edgeData == nullptr, hipErrorNotSupported, "edges carry no data");
    graph::Graph& target = graphOf(graph);
    const auto frontier = nodeListOf(dependencies, count);
    stream::Stream& origin = originOf(stream);
    capture::begin(origin, checked(mode), &target, frontier);
  });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return call([&] {
    if (graph != nullptr) *graph = nullptr;
    hipGraph_t captured = capture::end(streamOf(stream), graph != nullptr);
    if (graph != nullptr) *graph = captured;
  });
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus* status,
                                      unsigned long long* id, hipGraph_t* graph,
                                      const hipGraphNode_t** dependencies, size_t* count) {
  return call([&] {
    hipStreamCaptureStatus& answer = deref(status);
    const capture::Info info = capture::infoOf(streamOf(stream));
    answer = info.status;
    if (info.status != hipStreamCaptureStatusActive) return;
    if (id != nullptr) *id = info.id;
    if (graph != nullptr) *graph = info.graph;
    if (dependencies != nullptr) *dependencies = info.frontier.data();
    if (count != nullptr) *count = info.frontier.size();
  });
}

hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long* id) {
  return hipStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return hipStreamGetCaptureInfo(stream, status, nullptr);
}

hipError_t hipStreamUpdateCaptureDependencies(hipStream_t stream, hipGraphNode_t* dependencies,
                                              size_t count, unsigned flags) {
  return call([&] {
    stream::Stream& target = streamOf(stream);
    require(flags == hipStreamAddCaptureDependencies || flags == hipStreamSetCaptureDependencies,
            "unknown flags");
    capture::setFrontier(target, nodeListOf(dependencies, count),
                         flags == hipStreamAddCaptureDependencies);
  });
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return call([&] { *mode = capture::exchangeThreadMode(checked(deref(mode))); });
}

hipError_t hipStreamBeginCapture_spt(hipStream_t stream, hipStreamCaptureMode mode) {
  return hipStreamBeginCapture(perThreadIfNull(stream), mode);
}

hipError_t hipStreamEndCapture_spt(hipStream_t stream, hipGraph_t* graph) {
  return hipStreamEndCapture(perThreadIfNull(stream), graph);
}

hipError_t hipStreamGetCaptureInfo_v2_spt(hipStream_t stream, hipStreamCaptureStatus* status,
                                          unsigned long long* id, hipGraph_t* graph,
                                          const hipGraphNode_t** dependencies, size_t* count) {
  return hipStreamGetCaptureInfo_v2(perThreadIfNull(stream), status, id, graph, dependencies,
                                    count);
}

hipError_t hipStreamGetCaptureInfo_spt(hipStream_t stream, hipStreamCaptureStatus* status,
                                       unsigned long long* id) {
  return hipStreamGetCaptureInfo(perThreadIfNull(stream), status, id);
}

hipError_t hipStreamIsCapturing_spt(hipStream_t stream, hipStreamCaptureStatus* status) {
  return hipStreamIsCapturing(perThreadIfNull(stream), status);
}
