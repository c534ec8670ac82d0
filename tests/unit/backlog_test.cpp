// The backlog and the pump, on one real queue that a signal can hold.

#include "channel/backlog.hpp"

#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <thread>

#include "channel/retire_queue.hpp"

using namespace hipshot;
using namespace hipshot::channel;

namespace {

template <class Holds>
bool eventually(Holds holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!holds() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return holds();
}

// The least that a channel is: a timeline and a backlog under a lock.
class Producer final : public Timeline, public pump::Job {
 public:
  explicit Producer(device::Queue& queue) : Timeline(queue.device), lanes_(queue) { pump::start(); }

  void waitUntilReached(Ticket ticket) override {
    REQUIRE(eventually([&] { return hasReached(ticket); }));
  }
  void afterReaching(Ticket, std::function<void()>, size_t) override { FAIL("it has no cleanups"); }
  void retainForPump() noexcept override { retain(); }
  void releaseForPump() noexcept override { release(); }
  Progress attempt() noexcept override {
    const std::scoped_lock lock(lock_);
    return backlog_.drain();
  }

  template <class Use>
  void withBacklog(Use use) {
    const std::scoped_lock lock(lock_);
    backlog_.makeRoom();
    use(backlog_);
  }

  void publishTickets(size_t count, hsa_signal_t dependency = {}) {
    for (; count != 0; --count) {
      withBacklog(
          [&](Backlog& backlog) { backlog.publish(aql::barrier({}, dependency, signal())); });
      issueTicket();
    }
  }

  bool hasBacklog() const { return !backlog_.isEmpty(); }
  bool mustWait() const { return runAhead_.mustWait(); }
  size_t bytesAhead() {
    const std::scoped_lock lock(lock_);
    return runAhead_.bytes();
  }

 private:
  FastMutex lock_;
  RunAhead::Budget budget_{size_t{64} * 1024};
  RunAhead runAhead_{budget_};
  Lanes lanes_;
  Backlog backlog_{lanes_, runAhead_, *this};
};

// Does what its function says.
class Step final : public Backlog::Step {
 public:
  explicit Step(std::function<bool()> isDone) : isDone_(std::move(isDone)) {}
  Progress attempt() noexcept override { return isDone_() ? Progress::Done : Progress::Stalled; }

 private:
  std::function<bool()> isDone_;
};

struct Rig {
  // Leaves the ring full behind the gate.
  void fill() const {
    first->publishTickets(1, gate.handle());
    while (!first->hasBacklog()) first->publishTickets(1);
  }
  void open() const { hsa_signal_store_screlease(gate.handle(), 0); }

  device::Queue& queue = device::QueuePool::of(device::at(0)).at(0);
  const aql::Signal gate{1};
  const Ref<Producer> first = makeRef<Producer>(queue);
  const Ref<Producer> second = makeRef<Producer>(queue);
};

}  // namespace

TEST_CASE_METHOD(
    Rig, "what does not fit in the ring counts as running ahead, until the pump has published it") {
  fill();
  CHECK(first->lastTicket() + 2 >= device::QueuePool::ringPackets());
  size_t beyond = 1;
  for (; !first->mustWait(); ++beyond) first->publishTickets(1);
  CHECK(beyond > 100);
  CHECK(beyond < 1000);
  CHECK_FALSE(first->hasReached(1));

  open();
  first->waitUntilReached(first->lastTicket());
  CHECK(first->bytesAhead() == 0);
}

TEST_CASE_METHOD(Rig, "a ring serves a large request before later small ones") {
  fill();
  const Ticket earlier = first->lastTicket();
  std::atomic<uint64_t> publishedAt = 0;
  const std::vector many(device::QueuePool::ringPackets() / 2, aql::barrier());
  second->withBacklog([&](Backlog& backlog) {
    backlog.run(makeRef<Step>([&] {
                  if (!backlog.tryPublish(queue, many)) return false;
                  publishedAt = queue.ring.writeIndex();
                  return true;
                }),
                0);
  });
  const uint64_t fullAt = hsa_queue_load_write_index_relaxed(queue.handle.get());
  first->publishTickets(size_t{3} * device::QueuePool::ringPackets());

  open();
  first->waitUntilReached(first->lastTicket());
  REQUIRE(first->lastTicket() > earlier);
  // Before it come the one packet that was waiting already, and those that wake the pump.
  CHECK(publishedAt > fullAt);
  CHECK(publishedAt - many.size() - fullAt < 64);
}

TEST_CASE_METHOD(Rig, "a wait stays out of the ring until the packet that it waits for is in") {
  std::atomic<bool> isLetGo = false;
  const auto marker = makeRef<Marker>(*first);
  first->withBacklog([&](Backlog& backlog) {
    backlog.run(makeRef<Step>([&] { return isLetGo.load(); }), 0);
    backlog.publishRecord(aql::barrier({}, {}, marker->signal().handle()), marker);
  });
  second->withBacklog([&](Backlog& backlog) {
    backlog.publishWait(aql::barrier({}, marker->signal().handle()), marker);
  });
  second->publishTickets(1);
  CHECK(second->hasBacklog());
  CHECK_FALSE(marker->isAwaitable());

  // In the other order, the one ring would never move again.
  isLetGo = true;
  pump::wake();
  second->waitUntilReached(1);
  CHECK(marker->isReached());
}

TEST_CASE_METHOD(Rig,
                 "a stalled backlog holds up no other, and is looked at again without a wake-up") {
  std::atomic<bool> isLetGo = false;
  std::atomic<int> attempts = 0;
  first->withBacklog(
      [&](Backlog& backlog) { backlog.defer(makeRef<Step>([&] { return isLetGo.load(); }), 0); });
  first->publishTickets(1);
  second->withBacklog(
      [&](Backlog& backlog) { backlog.defer(makeRef<Step>([&] { return ++attempts == 2; }), 0); });
  second->publishTickets(1);
  second->waitUntilReached(1);
  CHECK(attempts == 2);
  CHECK_FALSE(first->hasReached(1));

  isLetGo = true;
  first->waitUntilReached(1);
}

TEST_CASE_METHOD(Rig, "what is retired goes when its ticket is reached, and no sooner") {
  const auto early = std::make_shared<int>();
  const auto late = std::make_shared<int>();
  RetireQueue<std::shared_ptr<int>> retired;
  retired.makeRoomFor(2);
  first->publishTickets(1);
  retired.retire(early, first->lastTicket(), 10);
  first->publishTickets(1, gate.handle());
  retired.retire(late, first->lastTicket(), 10);

  first->waitUntilReached(1);
  retired.reclaim(*first);
  CHECK(early.use_count() == 1);
  CHECK(late.use_count() == 2);

  open();
  first->waitUntilReached(2);
  retired.reclaim(*first);
  CHECK(late.use_count() == 1);
  CHECK(retired.bytes() == 0);
}
