// The words of PM4 buffers, written out. The emulator has no gfx10.3, so its registers are checked
// only here.

#include <catch2/catch_test_macros.hpp>
#include <vector>

#include "pm4/encoder.hpp"

namespace hipshot::pm4 {
namespace {

using aql::Scope;
using Words = std::vector<Word>;

constexpr Program kGfx11Kernel = {0x7f12'3456'7800, 0x60af'0040, 0x139e, 0x20, true, false, true};
constexpr Program kGfx10Kernel = {0x7f12'3456'7900, 0x60af'0040, 0x8c, 0, false, true, true};
constexpr Dispatch kFirst = {&kGfx11Kernel, {5, 6, 7}, {64, 2, 1}, 513, 0x7e00'0000'1040};

// What one more dispatch adds after another.
Words wordsAfter(const Dispatch& earlier, const Dispatch& later) {
  Words room(Encoder::kWordsAtEnds + 2 * Encoder::kMostWordsPerDispatch);
  Encoder encoder(room.data(), Scope::Agent);
  encoder.dispatch(earlier);
  const size_t start = encoder.size();
  encoder.dispatch(later);
  return {&room[start], &room[encoder.size()]};
}

TEST_CASE("a PM4 buffer acquires, sets every register, dispatches, waits and releases") {
  Words room(Encoder::kWordsAtEnds + 2 * Encoder::kMostWordsPerDispatch);
  Encoder encoder(room.data(), Scope::System);
  encoder.dispatch(kFirst);
  encoder.order(Scope::Agent);
  room.resize(encoder.finish(Scope::System).size());
  // clang-format off
  CHECK(room == Words{0xc0065800, 0, 0xffffffff, 0xffffff, 0, 0, 10, 0xc3b1,
                      0xc0037602, 0x21b, 0, 0, 0,
                      0xc0017602, 0x215, 0,
                      0xc0017602, 0x218, 0,
                      0xc0037602, 0x207, 64, 2, 1,
                      0xc0027602, 0x20c, 0x12345678, 0x7f,
                      0xc0027602, 0x212, 0x60af0040, 0x1139e,
                      0xc0017602, 0x228, 0x20,
                      0xc0027602, 0x240, 0x1040, 0x7e00,
                      0xc0031502, 5, 6, 7, 0x8005,
                      0xc0004600, 0x407,
                      0xc0065800, 0, 0xffffffff, 0xffffff, 0, 0, 10, 0x380,
                      0xc0004600, 0x407,
                      0xc0065800, 0, 0xffffffff, 0xffffff, 0, 0, 10, 0xc3b1});
  // clang-format on
}

TEST_CASE("a later PM4 dispatch sets only the registers that change") {
  Dispatch later = kFirst;
  later.arguments += 0x40;
  CHECK(wordsAfter(kFirst, later) == Words{0xc0017602, 0x240, 0x1080, 0xc0031502, 5, 6, 7, 0x8005});
  later.blockSize[1] = 4;
  later.groupBytes = 0;
  later.arguments += uint64_t{1} << 32;
  CHECK(wordsAfter(kFirst, later) == Words{0xc0017602, 0x208, 4, 0xc0017602, 0x213, 0x139e,
                                           0xc0027602, 0x240, 0x1080, 0x7e01, 0xc0031502, 5, 6, 7,
                                           0x8005});
}

TEST_CASE("the arguments' address follows the scratch buffer of a kernel that takes one") {
  Dispatch later = kFirst;
  later.program = &kGfx10Kernel;
  const auto tailOf = [](const Words& words, int count) {
    return Words(words.end() - count, words.end());
  };
  CHECK(tailOf(wordsAfter(kFirst, later), 15) == Words{0xc0047602, 0x240, 0, 0, 0, 0, 0xc0027602,
                                                       0x244, 0x1040, 0x7e00, 0xc0031502, 5, 6, 7,
                                                       5});
  CHECK(wordsAfter(later, later) == Words{0xc0017602, 0x244, 0x1040, 0xc0031502, 5, 6, 7, 5});
  CHECK(tailOf(wordsAfter(later, kFirst), 9) ==
        Words{0xc0027602, 0x240, 0x1040, 0x7e00, 0xc0031502, 5, 6, 7, 0x8005});
}

TEST_CASE("a patched PM4 buffer is the one that would have been written") {
  Dispatch newer = kFirst;
  newer.blocks = {9, 8, 1};
  newer.arguments += 0x4000;
  REQUIRE(canPatch(kFirst, newer));
  Words patched(Encoder::kWordsAtEnds + Encoder::kMostWordsPerDispatch);
  Words written(patched.size());
  patch(patched.data(), Encoder(patched.data(), Scope::Agent).dispatch(kFirst), newer);
  Encoder(written.data(), Scope::Agent).dispatch(newer);
  CHECK(patched == written);

  newer.arguments += uint64_t{1} << 32;
  CHECK_FALSE(canPatch(kFirst, newer));
}

TEST_CASE("the packet that starts a PM4 buffer has ROCr's layout") {
  const aql::Packet packet =
      startPacket(reinterpret_cast<const void*>(0x1234'5678'9000), 0x321, Scope::System);
  CHECK(packet.words ==
        std::array<uint64_t, 8>{0xc0023f00'00011100, 0x1234'5678'9000, 0x0000000a'00800321});
}

TEST_CASE("PM4 is for gfx10.3, gfx11 and gfx11.5") {
  const auto isFor = [](const std::string& gpu) {
    return isSupportedOn(device::Isa::parse("amdgcn-amd-amdhsa--" + gpu));
  };
  for (const char* gpu : {"gfx1030", "gfx1036", "gfx1100", "gfx1103", "gfx1151"}) CHECK(isFor(gpu));
  for (const char* gpu : {"gfx90a", "gfx942", "gfx1010", "gfx1170", "gfx1201"})
    CHECK_FALSE(isFor(gpu));
}

}  // namespace
}  // namespace hipshot::pm4
