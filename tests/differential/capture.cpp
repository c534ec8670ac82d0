#include "capture.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace hipshot::differential {
namespace {

hipGraphNode_t newestNodeOf(hipStream_t stream) {
  hipStreamCaptureStatus status{};
  const hipGraphNode_t* frontier = nullptr;
  size_t size = 0;
  HIP_CALL(hipStreamGetCaptureInfo_v2, stream, &status, nullptr, nullptr, &frontier, &size);
  if (status != hipStreamCaptureStatusActive || size != 1) {
    throw std::runtime_error("the stream's frontier is not its newest node");
  }
  return *frontier;
}

}  // namespace

Capture::Capture(Writer& writer, Streams& streams, Dag& dag)
    : writer_(&writer), streams_(&streams), members_{&streams.anyCreated()} {
  std::array<std::vector<size_t>, kMaxStreams> frontiers;
  const auto follow = [&](Stream* follower, Stream* leader) {
    moves_.push_back({follower, leader});
    std::vector<size_t>& frontier = frontiers[follower->index];
    for (const size_t node : frontiers[leader->index]) {
      if (std::ranges::count(frontier, node) == 0) frontier.push_back(node);
    }
  };

  for (size_t count = 1 + writer.below(writer.oneIn(8) ? 48 : 16); count > 0; --count) {
    Stream* stream = writer.anyOf(members_);
    if (!dag.nodes.empty() && writer.oneIn(3)) {
      Stream* follower = &streams.anyCreated();
      const auto rank = std::ranges::find(members_, follower);
      // Stock recurses without end if two forks have waited for each other.
      const bool waitsForLaterFork =
          rank != members_.begin() && rank < std::ranges::find(members_, stream);
      if (follower == stream) continue;
      if (writer.suitsStock && (waitsForLaterFork || follower->gpu != gpu())) continue;
      if (rank == members_.end()) members_.push_back(follower);
      follow(follower, stream);
      continue;
    }
    const size_t index = dag.nodes.size();
    dag.append(frontiers[stream->index]);
    dag.giveWork(writer, index, stream->gpu, {});
    if (dag.nodes.back().work == nullptr) {
      dag.nodes.pop_back();
      continue;
    }
    frontiers[stream->index] = {index};
    moves_.push_back({stream});
  }
  for (Stream* forked : std::span(members_).subspan(1)) follow(members_[0], forked);
}

void Capture::write(const Dag& dag, Template& result, Objects objects) const {
  Writer& writer = *writer_;
  constexpr std::array kModes = {hipStreamCaptureModeGlobal, hipStreamCaptureModeThreadLocal,
                                 hipStreamCaptureModeRelaxed};
  const hipStreamCaptureMode mode = writer.anyOf(kModes);
  for (const Stream* member : members_) objects |= member->objects;
  // Other threads go on meanwhile only where the mode lets them.
  if (mode == hipStreamCaptureModeGlobal || writer.suitsStock) objects.set();

  Stream& origin = *members_[0];
  writer.step(origin.gpu, objects,
              fmt::format("capture stream {} in mode {}", origin.index, static_cast<int>(mode)),
              [&origin, &result, mode] {
                result.nodes.clear();
                HIP_CALL(hipStreamBeginCapture, origin.handle, mode);
              });
  for (size_t index = 0; const auto [stream, leader] : moves_) {
    if (mode == hipStreamCaptureModeRelaxed && writer.oneIn(8)) writer.changeThread();
    if (leader != nullptr) {
      Event& event = streams_->otherEvent(leader->gpu);
      objects |= event.objects;
      event.isCaptured = true;
      writer.step(leader->gpu, objects,
                  fmt::format("  stream {} follows stream {} through event {}", stream->index,
                              leader->index, event.index),
                  [stream, leader, &event] {
                    HIP_CALL(hipEventRecord, event.handle, leader->handle);
                    HIP_CALL(hipStreamWaitEvent, stream->handle, event.handle, 0);
                  });
      continue;
    }
    const Work* work = dag.nodes[index].work;
    writer.step(stream->gpu, objects,
                fmt::format("  node {} in stream {}: {}", index++, stream->index, work->text()),
                [work, stream, &result] {
                  work->enqueue(stream->handle);
                  result.nodes.push_back({.last = newestNodeOf(stream->handle)});
                });
  }
  writer.step(origin.gpu, objects, "end the capture", [&origin, &result] {
    hipGraph_t graph = nullptr;
    HIP_CALL(hipStreamEndCapture, origin.handle, &graph);
    result.graph.reset(graph);
  });
}

}  // namespace hipshot::differential
