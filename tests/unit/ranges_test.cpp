// The bookkeeping of a pool's ranges.

#include "pool/ranges.hpp"

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <random>
#include <vector>

namespace {

using hipshot::pool::Ranges;

constexpr std::array<char, 2> kStreams{};
constexpr Ranges::Stream kA = kStreams.data();
constexpr Ranges::Stream kB = &kStreams[1];

std::byte* take(Ranges& ranges, Ranges::Stream stream, size_t bytes) {
  const auto fit = ranges.find(stream, {bytes});
  if (!fit) return nullptr;
  ranges.take(fit->start, bytes);
  return fit->start;
}

void retireUpTo(Ranges& ranges, Ranges::Stream stream, uint64_t ticket) {
  ranges.retire(stream, [ticket](Ranges::LastUse use) { return use.ticket <= ticket; });
}

}  // namespace

TEST_CASE("ranges merge within a stream, and across streams once they are idle") {
  std::array<std::byte, 40> memory{};
  Ranges ranges;
  ranges.add(memory);
  for (size_t i = 0; i < 4; ++i) REQUIRE(take(ranges, nullptr, 10) == &memory[10 * i]);
  CHECK(ranges.free(&memory[10], {kA, 1}) == 10);
  ranges.free(memory.data(), {kA, 2});
  ranges.free(&memory[20], {kB, 1});
  CHECK(ranges.find(kA, {20}).value_or(Ranges::Fit{}).lastUse.ticket == 2);
  CHECK(!ranges.find(kA, {21}));
  retireUpTo(ranges, kA, 1);
  CHECK(!ranges.find(nullptr, {1}));

  retireUpTo(ranges, kB, 1);
  ranges.free(&memory[30], {});
  CHECK(ranges.find(nullptr, {20}));
  ranges.widen(kA);
  CHECK(ranges.find(kA, {40}));
  CHECK(!ranges.removeIfIdle(memory));
  retireUpTo(ranges, kA, 2);
  CHECK(ranges.removeIfIdle(memory));
}

TEST_CASE("ranges never cross segments, and small segments are used first") {
  std::array<std::byte, 72> memory{};
  Ranges ranges;
  ranges.add(std::span(memory).first(64));
  ranges.add(std::span(memory).last(8));
  ranges.free(take(ranges, nullptr, 64), {});
  CHECK(!ranges.find(nullptr, {65}));
  CHECK(!ranges.find(nullptr, {.bytes = 9, .largestSegment = 63}));
  CHECK(take(ranges, nullptr, 60) == memory.data());
  CHECK(take(ranges, nullptr, 4) == &memory[64]);
}

TEST_CASE("random use never gives a stream bytes that another may be using, and loses none") {
  struct Byte {
    bool isTaken = false;
    Ranges::LastUse lastUse;
  };
  std::array<std::byte, 512> memory{};
  std::array<Byte, memory.size()> model{};
  const std::array segments = {std::span(memory).subspan(0, 100), std::span(memory).subspan(100)};
  Ranges ranges;
  for (const auto segment : segments) ranges.add(segment);
  std::map<Ranges::Stream, uint64_t> issued;
  std::map<Ranges::Stream, uint64_t> reached;
  std::vector<std::byte*> taken;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test is repeatable.
  const auto bytesAt = [&](const std::byte* start, size_t bytes) {
    return std::span(model).subspan(start - memory.data(), bytes);
  };

  for (int step = 0; step < 20'000; ++step) {
    const Ranges::Stream stream = random() % 2 == 0 ? kA : kB;
    const auto action = random() % 10;
    if (action < 4) {
      const size_t bytes = 1 + random() % 40;
      std::byte* start = take(ranges, action < 2 ? stream : nullptr, bytes);
      if (start == nullptr) continue;
      REQUIRE(std::ranges::all_of(bytesAt(start, bytes), [&](const Byte& byte) {
        return !byte.isTaken && (byte.lastUse.stream == stream ||
                                 byte.lastUse.ticket <= reached[byte.lastUse.stream]);
      }));
      std::ranges::fill(bytesAt(start, bytes), Byte{true});
      taken.push_back(start);
    } else if (action < 8 && !taken.empty()) {
      std::swap(taken[random() % taken.size()], taken.back());
      const Ranges::LastUse use = {stream, ++issued[stream]};
      std::ranges::fill(bytesAt(taken.back(), ranges.free(taken.back(), use)), Byte{false, use});
      taken.pop_back();
    } else if (action == 8) {
      ranges.widen(stream);
    } else {
      reached[stream] = std::min<uint64_t>(issued[stream], reached[stream] + random() % 8);
      retireUpTo(ranges, stream, reached[stream]);
    }
  }
  for (std::byte* start : taken) ranges.free(start, {});
  for (const Ranges::Stream stream : {kA, kB}) retireUpTo(ranges, stream, UINT64_MAX);
  CHECK(!ranges.oldestAfter(nullptr));
  for (const auto segment : segments) CHECK(ranges.removeIfIdle(segment));
}
