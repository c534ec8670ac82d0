// Access to, and copies between, the memories of different GPUs.

#include "memory/peers.hpp"

#include "abi/memory/submission.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

const device::Device& reachablePeer(int ordinal) {
  const device::Device& peer = device::at(ordinal);
  require(memory::canVisit(currentDevice(), peer), hipErrorInvalidDevice,
          "the current device cannot reach that one's memory");
  return peer;
}

}  // namespace

hipError_t hipDeviceEnablePeerAccess(int peerDeviceId, unsigned flags) {
  return call([&] {
    require(flags == 0, "peer access takes no flags");
    require(memory::enablePeerAccess(currentDevice(), reachablePeer(peerDeviceId)),
            hipErrorPeerAccessAlreadyEnabled, "peer access is already enabled");
  });
}

hipError_t hipDeviceDisablePeerAccess(int peerDeviceId) {
  return call([&] {
    require(memory::disablePeerAccess(currentDevice(), reachablePeer(peerDeviceId)),
            hipErrorPeerAccessNotEnabled, "peer access is not enabled");
  });
}

// It does not wait, but takes its turn on the null streams of all three devices.
hipError_t hipMemcpyPeer(void* dst, int dstDeviceId, const void* src, int srcDeviceId,
                         size_t sizeBytes) {
  return call([&] {
    stream::Stream& stream = streamOf(nullptr);
    graph::capture::checkSynchronousTransfer(stream);
    const std::array others = {&stream::Stream::nullOf(device::at(dstDeviceId)),
                               &stream::Stream::nullOf(device::at(srcDeviceId))};
    const work::Operation copy =
        copyOf(&stream.device(), dst, src, sizeBytes, hipMemcpyDeviceToDevice);
    for (stream::Stream* other : others) follow(stream, *other);
    submitAsynchronous(stream, copy);
    for (stream::Stream* other : others) follow(*other, stream);
  });
}

hipError_t hipMemcpyPeerAsync(void* dst, int dstDeviceId, const void* src, int srcDeviceId,
                              size_t sizeBytes, hipStream_t stream) {
  return enqueue(stream, [&](device::Device* runner) {
    device::at(dstDeviceId);
    device::at(srcDeviceId);
    return copyOf(runner, dst, src, sizeBytes, hipMemcpyDeviceToDevice);
  });
}
