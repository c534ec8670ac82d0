// What RDNA3 has and gfx9 lacks, where compiled C++ cannot be relied on to reach it.
#include <algorithm>
#include <set>

#include "harness.hpp"

namespace {

// Runs assembly on two registers that start as `first` and `second`, and gives the second's final
// value above the first's. %2 is a scalar register for its own use.
#define RUN(first, second, assembly)                                                             \
  [] __device__(U32 x, U32 y) {                                                                  \
    U32 scalar = 0;                                                                              \
    asm volatile(assembly : "+{v2}"(x), "+{v3}"(y), "=&s"(scalar) : : "v4", "v5", "vcc", "scc"); \
    return both(x, y);                                                                           \
  }(first, second)

__host__ __device__ U64 both(U32 first, U32 second) { return first | U64{second} << 32; }

__host__ __device__ U32 floatBits(U32 whole) {
  return std::bit_cast<U32>(static_cast<float>(whole));
}

__host__ __device__ U32 halfBits(U32 low, U32 high) {
  return std::bit_cast<U32>(Vector<Half, 2>{static_cast<Half>(low), static_cast<Half>(high)});
}

__global__ void recordPlace(U32* places) {
  constexpr U32 kWholeOfHardwareId = 23 | 31 << 11;
  places[blockIdx.x * blockDim.x + threadIdx.x] = __builtin_amdgcn_s_getreg(kWholeOfHardwareId);
}

__global__ void countCycles(U64* readings) {
  readings[0] = wall_clock64();
  readings[1] = clock64();
  readings[2] = wall_clock64();
}

}  // namespace

#ifdef WAVE64
TEST_CASE("a wave of 64 has two halves") {
  REQUIRE(waveSize() == 64);
  CHECK_LANES(__builtin_amdgcn_permlane64(lane), lane ^ 32);
  CHECK_LANES(__builtin_amdgcn_ds_bpermute(35 * 4, lane), (lane & 32) + 3);
  CHECK_LANES(__builtin_amdgcn_ballot_w64(lane > 29), ~U64{0} << 30);
}
#else
TEST_CASE("a wave of 32 leaves the upper halves of its masks alone") {
  REQUIRE(waveSize() == 32);
  CHECK_LANES(RUN(lane, 99, "v_permlane64_b32 v3, v2"), both(lane, 99));
  CHECK_LANES(RUN(lane, 0,
                  "s_mov_b32 vcc_hi, 77\n v_cmp_gt_u32 vcc_lo, 3, v2\n"
                  "v_mov_b32 v2, vcc_lo\n v_mov_b32 v3, vcc_hi"),
              both(7, 77));
  CHECK_LANES(
      RUN(0, 0, "s_mov_b32 vcc_hi, 1\n s_mov_b32 vcc_lo, 0\n s_cbranch_vccnz 1\n v_mov_b32 v2, 5"),
      5);
}

TEST_CASE("v_cmpx writes nothing but EXEC") {
  CHECK_LANES(RUN(lane, 0,
                  "s_mov_b32 vcc_lo, 9\n v_cmpx_gt_u32 3, v2\n v_mov_b32 v3, vcc_lo\n"
                  "s_mov_b32 exec_lo, -1"),
              both(lane, lane < 3 ? 9 : 0));
}

TEST_CASE("dual instructions read all their sources first, and share a literal") {
  CHECK_LANES(RUN(lane, 99, "v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v3, v2"), both(99, lane));
  CHECK_LANES(RUN(lane, 5, "v_dual_mov_b32 v3, 1000 :: v_dual_add_nc_u32 v2, 1000, v3"),
              both(1005, 1000));
  CHECK_LANES(RUN(floatBits(lane), floatBits(3),
                  "v_dual_fmaak_f32 v2, v2, v3, 100.0 :: v_dual_fmac_f32 v3, v3, v2"),
              both(floatBits(3 * lane + 100), floatBits(3 * lane + 3)));
  CHECK_LANES(RUN(lane, 2,
                  "s_mov_b32 vcc_lo, 0xff\n v_dual_cndmask_b32 v2, v2, v3 :: v_dual_lshlrev_b32 "
                  "v3, v3, v2"),
              both(lane < 8 ? 2 : lane, lane * 4));
}

TEST_CASE("a shuffle reads inactive lanes only if it asks to") {
#define ON_EVEN_LANES(assembly) \
  "s_mov_b32 exec_lo, 0x55555555\n" assembly "\n s_mov_b32 exec_lo, -1"
  CHECK_LANES(RUN(lane, 99, ON_EVEN_LANES("v_mov_b32 v3, v2 row_xmask:1")), both(lane, 99));
  CHECK_LANES(RUN(lane, 99, ON_EVEN_LANES("v_mov_b32 v3, v2 row_xmask:1 fi:1")),
              both(lane, lane % 2 == 0 ? lane + 1 : 99));
  CHECK_LANES(RUN(lane, 99, ON_EVEN_LANES("v_mov_b32 v3, v2 dpp8:[1,1,1,1,1,1,1,1]")),
              both(lane, lane % 2 == 0 ? 0 : 99));
  CHECK_LANES(RUN(lane, 99, ON_EVEN_LANES("v_mov_b32 v3, v2 dpp8:[1,1,1,1,1,1,1,1] fi:1")),
              both(lane, lane % 2 == 0 ? lane / 8 * 8 + 1 : 99));
  CHECK_LANES(RUN(lane, 99, ON_EVEN_LANES("v_permlane16_b32 v3, v2, -1, -1 op_sel:[1,0]")),
              both(lane, lane % 2 == 0 ? lane | 15 : 99));
  CHECK_LANES(RUN(lane, 99, ON_EVEN_LANES("v_permlane16_b32 v3, v2, -1, -1 op_sel:[0,1]")),
              both(lane, lane % 2 == 0 ? 0 : 99));
}
#endif

TEST_CASE("shuffles within rows and between them") {
  CHECK_LANES(__builtin_amdgcn_update_dpp(99U, lane, 0x165, 0xf, 0xf, false), lane ^ 5);
  CHECK_LANES(__builtin_amdgcn_update_dpp(99U, lane, 0x153, 0xf, 0xf, false), (lane & ~15) + 3);
  CHECK_LANES(__builtin_amdgcn_mov_dpp8(lane, 001234567), lane ^ 7);
  CHECK_LANES(RUN(lane, 1000, "v_add3_u32 v3, v2, v3, v2 row_xmask:2"),
              both(lane, (lane ^ 2) + 1000 + lane));
  CHECK_LANES(__builtin_amdgcn_permlane16(99U, lane, 0x89abcdef, 0x01234567, false, false),
              lane ^ 15);
  CHECK_LANES(__builtin_amdgcn_permlanex16(99U, lane, 0x76543210, 0xfedcba98, false, false),
              lane ^ 16);
}

TEST_CASE("an operation of 16 bits picks halves, and keeps the other half of its result") {
  CHECK_LANES(RUN(halfBits(lane, 7), halfBits(2, 9), "v_add_f16 v3, v2, v3"),
              both(halfBits(lane, 7), halfBits(lane + 2, 9)));
  // v_add_f16 v3.h, v2.h, v3.l, which older assemblers cannot write.
  CHECK_LANES(RUN(halfBits(7, lane), halfBits(2, 9), ".long 0x65060782"),
              both(halfBits(7, lane), halfBits(2, lane + 2)));
  CHECK_LANES(RUN(lane << 16, 0x50003, "v_add_nc_u16 v3, v2, v3 op_sel:[1,0,1]"),
              both(lane << 16, (lane + 3) << 16 | 3));
  CHECK_LANES(RUN(halfBits(lane, 7), halfBits(2, 9), "v_fmac_f16 v3, v2, v3"),
              both(halfBits(lane, 7), halfBits(2 * lane + 2, 9)));
  CHECK_LANES(RUN(lane, 0x70005, "v_xor_b16 v3, v2, v3\n v_not_b16 v2, v2"),
              both(lane ^ 0xffff, lane ^ 0x70005));
}

TEST_CASE("the null register, M0, and a literal in the long encoding") {
  CHECK_LANES(RUN(lane, 0,
                  "s_mov_b32 m0, 6\n v_add_co_u32 v2, null, -1, v2\n s_mov_b32 null, 4\n"
                  "s_add_u32 %2, null, m0\n v_mov_b32 v3, %2"),
              both(lane - 1, 6));
  CHECK_LANES(RUN(lane, 3, "v_mad_u32_u24 v2, v2, 1000, v3"), both(lane * 1000 + 3, 3));
  CHECK_LANES(
      RUN(lane, 8,
          "s_mov_b32 m0, 1\n v_movreld_b32 v4, v2\n v_movrels_b32 v2, v2\n v_movrelsd_b32 v2, v4"),
      both(8, lane));
}

TEST_CASE("operations that gfx9 lacks") {
  CHECK_LANES(RUN(lane, 9, "v_xor3_b32 v2, v2, v3, 48"), both(lane ^ 57, 9));
  CHECK_LANES(RUN(lane, 9, "v_minmax_u32 v2, v2, 20, v3"), both(std::clamp(lane, 9U, 20U), 9));
  CHECK_LANES(RUN(lane - 9, 0, "v_maxmin_i32 v2, v2, -2, 5"),
              both(std::clamp<I32>(lane - 9, -2, 5), 0));
  CHECK_LANES(RUN(floatBits(lane), 0, "v_minmax_f32 v2, v2, 4.0, 2.0"),
              floatBits(std::clamp(lane, 2U, 4U)));
  CHECK_LANES(RUN(floatBits(lane), 0, "v_maxmin_f32 v2, v2, 2.0, 4.0"),
              floatBits(std::clamp(lane, 2U, 4U)));
  CHECK_LANES(RUN(floatBits(lane), 0x7f800000, "v_fma_dx9_zero_f32 v3, 0, v3, v2"),
              both(floatBits(lane), floatBits(lane)));
  CHECK_LANES(RUN(0x1fffe, 0, "v_cvt_i32_i16 v3, v2\n v_cvt_u32_u16 v2, v2"), both(0xfffe, -2));
  CHECK_LANES(RUN(0, 0, "s_pack_hl_b32_b16 %2, 0x70000, 5\n v_mov_b32 v2, %2"), 0x50007);
}

TEST_CASE("a workgroup's waves spread over the SIMDs of one workgroup processor") {
  int processors = 0;
  REQUIRE(hipDeviceGetAttribute(&processors, hipDeviceAttributeMultiprocessorCount, 0) ==
          hipSuccess);
  constexpr U32 kGroups = 8;
  const U32 items = 4 * waveSize();
  const Shared<U32> places(size_t{kGroups} * items);
  recordPlace<<<kGroups, items>>>(places.data());
  finishKernels();
  std::set<U32> used;
  for (size_t group = 0; group < kGroups; ++group) {
    std::set<U32> simds;
    for (const U32 place : places.subspan(group * items, items)) {
      REQUIRE(place >> 10 == places[group * items] >> 10);
      simds.insert(place >> 8 & 3);
      used.insert(place >> 10);
    }
    CHECK(simds.size() == 4);
  }
  CHECK(std::ssize(used) == processors);
}

TEST_CASE("cycles are counted in 20 bits") {
  constexpr U64 kPeriod = 1 << 20;
  const Shared<U64> readings(3);
  countCycles<<<1, 1>>>(readings.data());
  finishKernels();
  CHECK(readings[1] < kPeriod);
  CHECK((readings[1] - readings[0]) % kPeriod <= readings[2] - readings[0]);
}
