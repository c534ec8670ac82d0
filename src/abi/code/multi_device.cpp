// The entry points that launch one kernel on each of several GPUs.

#include <deque>
#include <vector>

#include "abi/code/kernel_launch.hpp"
#include "abi/handles.hpp"
#include "stream/multi_grid.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

struct Part {
  hipStream_t stream;
  LaunchApi api;
  LaunchRequest request;
};

Part partOf(const hipLaunchParams& given) {
  return {given.stream,
          LaunchApi::Runtime,
          {given.func, given.gridDim, given.blockDim, given.sharedMem, given.args}};
}

Part partOf(const hipFunctionLaunchParams& given) {
  return {given.hStream,
          LaunchApi::Module,
          {given.function,
           {given.gridDimX, given.gridDimY, given.gridDimZ},
           {given.blockDimX, given.blockDimY, given.blockDimZ},
           given.sharedMemBytes,
           given.kernelParams}};
}

stream::Stream& streamOfPart(const Part& part) {
  require(part.stream != nullptr, hipErrorInvalidHandle, "a launch on many GPUs names no stream");
  stream::Stream& stream = streamOf(part.stream, hipErrorInvalidValue);
  require(stream.captured.capture == nullptr, hipErrorStreamCaptureUnsupported,
          "a launch on many GPUs cannot be captured");
  return stream;
}

// Nothing is enqueued unless all is valid: the other grids would wait for a missing one for ever.
template <class Params>
void launchOnEach(const Params* list, int64_t count, unsigned flags, bool cooperative) {
  constexpr unsigned kNoWaitBefore = hipCooperativeLaunchMultiDeviceNoPreSync;
  constexpr unsigned kNoWaitAfter = hipCooperativeLaunchMultiDeviceNoPostSync;
  require(list != nullptr && count > 0 && count <= std::ssize(device::all()),
          "the list of launches is null, empty, or longer than there are GPUs");
  require((flags & ~(kNoWaitBefore | kNoWaitAfter)) == 0, "a flag is unknown");

  std::deque<PackedLaunch> launches;
  std::vector<stream::GridOnStream> grids;
  for (const Params& given : std::span(list, count)) {
    Part part = partOf(given);
    stream::Stream& stream = streamOfPart(part);
    for (const stream::GridOnStream& earlier : grids) {
      require(&earlier.stream->device() != &stream.device(), hipErrorInvalidDevice,
              "two of the launches are on the same GPU");
    }
    part.request.cooperative = cooperative;
    const auto& launch = launches.emplace_back(part.api, stream.device(), part.request).launch();
    require(!cooperative || !launch.kernel->printsToBuffer, hipErrorNotSupported,
            "a cooperative launch on many GPUs cannot use -mprintf-kind=buffered");
    grids.push_back({&stream, launch});
  }

  const auto waitUnless = [&](unsigned flag) {
    if ((flags & flag) != 0 && !stream::launchesBlock()) return;
    for (const stream::GridOnStream& grid : grids) grid.stream->synchronize();
  };
  waitUnless(kNoWaitBefore);
  if (cooperative) {
    stream::submitMultiGrid(grids);
  } else {
    for (const stream::GridOnStream& grid : grids) grid.stream->submit(grid.launch);
  }
  waitUnless(kNoWaitAfter);
}

}  // namespace

hipError_t hipLaunchCooperativeKernelMultiDevice(hipLaunchParams* list, int count, unsigned flags) {
  return call([&] { launchOnEach(list, count, flags, /*cooperative=*/true); });
}

hipError_t hipModuleLaunchCooperativeKernelMultiDevice(hipFunctionLaunchParams* list,
                                                       unsigned count, unsigned flags) {
  return call([&] { launchOnEach(list, count, flags, /*cooperative=*/true); });
}

hipError_t hipExtLaunchMultiKernelMultiDevice(hipLaunchParams* list, int count, unsigned flags) {
  return call([&] { launchOnEach(list, count, flags, /*cooperative=*/false); });
}
