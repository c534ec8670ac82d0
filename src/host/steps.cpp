#include "host/steps.hpp"

#include <cstring>

#include "base/callback_threads.hpp"
#include "base/poller.hpp"
#include "base/utility.hpp"
#include "channel/host_wait.hpp"
#include "code/code_object.hpp"
#include "host/staged_copy.hpp"
#include "host/word_poll.hpp"
#include "work/lowering.hpp"

namespace hipshot::host {
namespace {

using channel::Channel;
using work::Reach;

void run(const work::Copy& copy, Channel& client) {
  if (copy.to.reach == Reach::Pageable && copy.from.reach == Reach::Pageable) {
    return work::copyOnCpu(copy.to, copy.from, copy.extent);
  }
  copyInStages(copy, *Channel::openFor(client, *copy.device));
}

void run(work::Fill fill, Channel& client) {
  if (fill.to.reach == Reach::Foreign) {
    fill.device = &device::at(fill.to.owner);
    fill.to.reach = Reach::Local;
    const Channel::Lease owner = Channel::openFor(client, *fill.device);
    return owner->wait(owner->submit(fill, work::routeOf(fill), /*awaited=*/true));
  }
  const uint32_t pattern = work::patternOf(fill);
  for (size_t row = 0; row < fill.extent.height * fill.extent.depth; ++row) {
    std::byte* start = fill.to.at(0, row % fill.extent.height, row / fill.extent.height);
    for (size_t x = 0; x < fill.extent.width; x += fill.elementBytes) {
      std::memcpy(start + x, &pattern, fill.elementBytes);
    }
  }
}

void run(const work::Operation& operation, Channel& client) {
  channel::observe(true);  // The program's code learns that earlier work has finished.
  std::visit(Overloaded{
                 [](const work::HostCall& call) { call.function(call.data); },
                 [&](const work::KernelLaunch& launch) {
                   runAndPrint(launch, *Channel::openFor(client, *launch.kernel->device));
                 },
                 [&](const work::Copy& copy) { run(copy, client); },
                 [&](const work::Fill& fill) { run(fill, client); },
                 [](const auto&) { fail(hipErrorUnknown, "this operation is not for the host"); },
             },
             operation);
}

// Calls `advance`, and ends the step if that returns true or fails. No caller is there to be told
// of a failure, so it counts as the GPU's.
template <class Advance>
bool serve(Channel& client, uint8_t lane, Advance advance) noexcept {
  channel::servedChannel = &client;
  bool isOver = true;
  try {
    isOver = advance();
  } catch (...) {
    const Error error = currentError();
    device::recordFault(client.device(), error.code(), error.what());
  }
  channel::servedChannel = nullptr;
  if (isOver) client.finishHostStep(lane);
  return isOver;
}

void start(Ref<const work::Work> work, Channel& client, uint8_t lane) {
  if (std::holds_alternative<work::WordAccesses>(work->operation())) {
    auto poll = std::make_shared<WordPoll>(std::move(work), client);
    return pollUntil([poll = std::move(poll), client = Ref(&client), lane] {
      return serve(*client, lane, [&] { return poll->advance(); });
    });
  }
  runOnCallbackThread(
      [work = std::move(work), client = Ref(&client), lane, cause = trace::currentCause()] {
        serve(*client, lane, [&] {
          const trace::CauseScope scope(cause);
          run(work->operation(), *client);
          offerThisThread();  // The next step is often ready at once, or soon.
          return true;
        });
        client->drainBriefly(isThisThreadOffered);
      });
}

template <class Action>
void callInOrder(Channel& channel, Action action) {
  auto pending = std::make_unique<Action>(std::move(action));
  const auto call = [](void* data) { (*std::unique_ptr<Action>(static_cast<Action*>(data)))(); };
  channel.runOnHost(stepFor(work::Work::create(work::HostCall{call, pending.get()})));
  std::ignore = pending.release();
}

}  // namespace

channel::HostStep stepFor(Ref<const work::Work> work) { return {std::move(work), start}; }

void runAndPrint(work::KernelLaunch launch, Channel& channel) {
  const code::Kernel& kernel = *launch.kernel;
  const code::PrintfBuffer output(*kernel.device);
  const code::LaunchExtras extras = {.printfBuffer = output.address()};
  launch.extras = &extras;
  using Kind = work::Route::Kind;
  channel.wait(channel.submit(launch,
                              {launch.cooperative ? Kind::CooperativeDispatch : Kind::Dispatch},
                              /*awaited=*/true));
  output.print(code::CodeObject::of(kernel).printfFormats());
}

void recordShared(const std::shared_ptr<channel::SharedEvent>& event, Channel& channel) {
  callInOrder(channel, [event, record = event->addRecord()] { event->markReached(record); });
}

void followShared(const std::shared_ptr<channel::SharedEvent>& event, Channel& channel) {
  const uint64_t record = event->latestRecord();
  if (channel::observe(event->hasReached(record))) return;
  callInOrder(channel, [event, record] { event->waitFor(record); });
}

}  // namespace hipshot::host
