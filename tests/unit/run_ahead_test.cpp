// The limit on running ahead, and the containers that hold what it counts.

#include "channel/run_ahead.hpp"

#include <catch2/catch_test_macros.hpp>
#include <memory>

#include "base/fifo.hpp"
#include "base/spares.hpp"

using namespace hipshot;
using channel::RunAhead;

TEST_CASE("only a channel that is far ahead waits, and only while the process is at its limit") {
  RunAhead::Budget budget{64'000};
  RunAhead far(budget);
  RunAhead near(budget);
  size_t charges = 0;
  for (; !far.mustWait(); ++charges) far.charge(100);
  CHECK(charges == 560);

  for (int i = 0; i < 10; ++i) near.charge(100);
  CHECK_FALSE(near.mustWait());
  near.charge(100);
  near.charge(100);
  CHECK(near.mustWait());

  far.refund(2000);
  CHECK_FALSE(far.mustWait());
  CHECK_FALSE(near.mustWait());
}

TEST_CASE("one charge of any size is not far ahead, but a second is") {
  RunAhead::Budget budget{64'000};
  {
    RunAhead channel(budget);
    channel.charge(1'000'000);
    channel.charge(100);
    CHECK_FALSE(channel.mustWait());
    channel.charge(1'000'000);
    CHECK(channel.mustWait());
  }
  CHECK(budget.used == 0);
}

TEST_CASE("a queue keeps its order when it grows while it wraps") {
  Fifo<std::unique_ptr<int>> fifo;
  int pushed = 0;
  int popped = 0;
  for (int round = 0; round < 100; ++round) {
    fifo.makeRoomFor(3);
    for (int i = 0; i < 3; ++i) fifo.push(std::make_unique<int>(pushed++));
    for (int i = 0; i < 2; ++i) REQUIRE(*fifo.pop() == popped++);
    REQUIRE(*fifo.back() == pushed - 1);
  }
  CHECK(fifo.size() == 100);
}

TEST_CASE("spares go only once they have not been needed between two trims") {
  Spares<int> spares;
  for (int i = 0; i < 10; ++i) spares.give(i);
  CHECK_FALSE(spares.trim(2));
  CHECK(spares.size() == 10);

  for (int i = 9; i > 5; --i) CHECK(spares.take() == i);
  for (int i = 6; i < 10; ++i) spares.give(i);
  CHECK_FALSE(spares.trim(2));
  CHECK(spares.size() == 4);

  CHECK(spares.trim(2));
  CHECK(spares.size() == 2);
}
