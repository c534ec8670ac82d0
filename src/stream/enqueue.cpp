#include "stream/enqueue.hpp"

#include <algorithm>

#include "channel/event.hpp"
#include "host/staged_copy.hpp"
#include "host/steps.hpp"
#include "memory/svm.hpp"

namespace hipshot::stream {
namespace {

using channel::Channel;
using work::Reach;

// Whether earlier work in the stream may be about to write pageable memory.
bool mayWritePageable(const Channel& channel) {
  return (channel.hasBacklog() && channel::PendingHostStep::any()) ||
         memory::svm::reachesPageableMemory();
}

// The program may reuse pageable memory as soon as the call returns, so these cannot be deferred.
void copyPageable(const work::Copy& copy, Channel& channel, bool waits) {
  const bool isFromPageable = copy.from.reach == Reach::Pageable;
  if (isFromPageable && copy.to.reach == Reach::Pageable) {
    channel.synchronize();
    return work::copyOnCpu(copy.to, copy.from, copy.extent);
  }
  if ((isFromPageable && mayWritePageable(channel)) || copy.from.reach == Reach::Foreign ||
      copy.to.reach == Reach::Foreign) {
    channel.synchronize();
  }
  if (!host::canUpload(copy)) return host::copyInStages(copy, channel);
  const Channel::Completion end = host::upload(copy, channel);
  if (waits) channel.wait(end);
}

bool tryWaitOnGpu(const work::Operation& operation, Channel& channel) {
  const auto* words = std::get_if<work::WordAccesses>(&operation);
  const auto isMapped = [](const work::WordAccess& access) { return access.word.isMappedForGpu(); };
  return words != nullptr && std::ranges::all_of(words->accesses, isMapped) &&
         channel.tryWaitOnGpu(operation);
}

void record(channel::Event& event, hipStream_t stream, Channel& channel) {
  event.setMarker(channel.record(event.releaseScope(), event.markerKind()), stream);
  if (event.shared()) host::recordShared(event.shared(), channel);
}

void follow(const channel::Event& event, Channel& channel) {
  if (const Ref<channel::Marker> marker = event.marker()) channel.follow(marker);
  if (event.shared()) host::followShared(event.shared(), channel);
}

}  // namespace

void enqueue(const work::Operation& operation, hipStream_t stream, Channel& channel, bool waits) {
  using Kind = work::Route::Kind;
  const work::Route route = work::routeOf(operation);
  switch (route.kind) {
    case Kind::Nothing:
    case Kind::Branch: break;
    case Kind::Dispatch:
    case Kind::CooperativeDispatch:
    case Kind::EngineCopy: {
      const Channel::Completion end = channel.submit(operation, route, waits);
      if (waits) channel.wait(end);
      return;
    }
    case Kind::Host:
      if (work::copiesPageable(operation)) {
        return copyPageable(std::get<work::Copy>(operation), channel, waits);
      }
      // As on stock, the caller waits and prints, which is quicker than a thread of the library.
      if (const auto* launch = std::get_if<work::KernelLaunch>(&operation)) {
        return host::runAndPrint(*launch, channel);
      }
      if (!tryWaitOnGpu(operation, channel)) {
        channel.runOnHost(host::stepFor(work::Work::create(operation)));
      }
      break;
    case Kind::EventRecord:
      record(*std::get<work::EventRecord>(operation).event, stream, channel);
      break;
    case Kind::EventWait: follow(*std::get<work::EventWait>(operation).event, channel); break;
  }
  if (waits) channel.synchronize();
}

}  // namespace hipshot::stream
