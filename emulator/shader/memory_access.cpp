// Loads, stores, atomics and the lane permutations that go through LDS's crossbar.
#include <fmt/format.h>

#include <atomic>
#include <cmath>

#include "arithmetic.hpp"
#include "code.hpp"
#include "lane_moves.hpp"
#include "memory.hpp"
#include "memory_targets.hpp"

namespace hipshot::emulator::shader {
namespace {

// One clone serves every access, which keeps the handlers small.
Locate locateOnThisHost = nullptr;

// Which part of a register a narrow access moves. A load into a half keeps the other half on RDNA,
// and clears it on every GPU with SRAM ECC. hipBLASLt relies on that.
enum class Part { kWhole, kLowHalf, kHighHalf };

// Other processes and the host use the same memory meanwhile. A GPU moves a wave's part of a cache
// line at once, and collectives rely on that when they put a flag after its data in one store. So
// an access wider than a word moves in pieces that keep aligned 8-byte words whole, upwards for a
// store and downwards for a load: whoever sees one word of a store also sees those before it.
template <U32 kBytes>
[[gnu::always_inline]] inline void moveWhole(std::byte* to, const std::byte* from) {
  if constexpr (kBytes == 8 || kBytes == 16) {
    std::conditional_t<kBytes == 8, double, __float128> piece;  // either is one SSE register
    std::memcpy(&piece, from, kBytes);
    asm volatile("" : "+x"(piece) : : "memory");  // keeps the compiler from splitting or reordering
    std::memcpy(to, &piece, kBytes);
  } else {
    std::memcpy(to, from, kBytes);
  }
}

constexpr U32 kPieceBytes = 16;

// For a load that is atomic, volatile or nontemporal. What it waits for may be the work of another
// process, which needs a core.
[[gnu::noinline]] void giveWayIfPolling(Wave& wave, const Instruction& instruction) {
  const U64 address = addressOfLane(wave, instruction, wave.firstActiveLane());
  if (wave.polls.noteLoad(instruction.address, address)) wave.state = Wave::State::kAsleep;
}

// Each lane moves `kCount` elements of type T, one per register, `kAccesses` times.
template <class T, U32 kCount = 1, Part kPart = Part::kWhole, U32 kAccesses = 1>
struct Transfer {
  static constexpr U32 kSize = sizeof(T) * kCount;
  using WordByWord = Transfer<T, 1, kPart, kCount>;

  [[gnu::always_inline]] static void load(Wave& wave, const Instruction& instruction) {
    if constexpr (kCount > 1 && kAccesses == 1) {
      if (straddlesBufferEnd(wave, instruction, kSize))
        return widest<WordByWord::load>()(wave, instruction);
    }
    if (instruction.result || instruction.isNontemporal) giveWayIfPolling(wave, instruction);
    const U32 lanes = wave.size;
    const bool keepsRest = instruction.result.preservesRest;
    std::array<Targets, kAccesses> targets;
    for (U32 access = 0; access < kAccesses; ++access) {
      locateOnThisHost(wave, instruction, access, kSize, Access::kRead, targets[access]);
    }
    for (U32 access = 0; access < kAccesses; ++access) {
      Lanes* registers = &wave.vectors[instruction.result.index + access * kCount];
      if (const std::byte* run = targets[access].run) {
        alignas(Lanes) std::byte staged[kSize * kLanes];
        if (isStaged(instruction)) {
          for (U32 end = kSize * lanes; end != 0; end -= kPieceBytes) {
            moveWhole<kPieceBytes>(staged + end - kPieceBytes, run + end - kPieceBytes);
          }
          run = staged;
        }
        FOR_FIRST_LANES(lanes, lane) {
          for (size_t index = 0; index < kCount; ++index) {
            T element;
            std::memcpy(&element, run + lane * kSize + index * sizeof(T), sizeof(T));
            place(registers[index][lane], element, keepsRest);
          }
        }
        continue;
      }
      forLanesDownwardsIn(wave.exec(), [&](U32 lane) {
        T elements[kCount];
        moveWhole<kSize>(reinterpret_cast<std::byte*>(elements), targets[access].lanes[lane]);
        for (U32 index = 0; index < kCount; ++index)
          place(registers[index][lane], elements[index], keepsRest);
      });
    }
  }

  [[gnu::always_inline]] static void store(Wave& wave, const Instruction& instruction) {
    if constexpr (kCount > 1 && kAccesses == 1) {
      if (straddlesBufferEnd(wave, instruction, kSize))
        return widest<WordByWord::store>()(wave, instruction);
    }
    wave.polls.noteProgress();
    const U32 lanes = wave.size;
    for (U32 access = 0; access < kAccesses; ++access) {
      Targets targets;
      locateOnThisHost(wave, instruction, access, kSize, Access::kWrite, targets);
      const Lanes* registers = &wave.vectors[instruction.sources[access].index];
      if (targets.run) {
        alignas(Lanes) std::byte staged[kSize * kLanes];
        std::byte* run = isStaged(instruction) ? staged : targets.run;
        FOR_FIRST_LANES(lanes, lane) {
          for (size_t index = 0; index < kCount; ++index) {
            const T element = take(registers[index][lane]);
            std::memcpy(run + lane * kSize + index * sizeof(T), &element, sizeof(T));
          }
        }
        if (!isStaged(instruction)) continue;
        for (U32 start = 0; start != kSize * lanes; start += kPieceBytes) {
          moveWhole<kPieceBytes>(targets.run + start, staged + start);
        }
        continue;
      }
      forLanesIn(wave.exec(), [&](U32 lane) {
        T elements[kCount];
        for (U32 index = 0; index < kCount; ++index) elements[index] = take(registers[index][lane]);
        moveWhole<kSize>(targets.lanes[lane], reinterpret_cast<std::byte*>(elements));
      });
    }
  }

 private:
  // The lanes' loop would move words in any order, so it works on a copy of what others can see.
  static bool isStaged(const Instruction& instruction) {
    return kCount > 1 && instruction.addressing != Addressing::kLds;
  }
  static void place(U32& word, T element, bool keepsRest) {
    const U32 rest = keepsRest ? word : 0;
    const auto extended = static_cast<U32>(I64{element});
    if constexpr (kPart == Part::kWhole) word = extended;
    if constexpr (kPart == Part::kLowHalf) word = (extended & 0xffff) | (rest & ~0xffffU);
    if constexpr (kPart == Part::kHighHalf) word = extended << 16 | (rest & 0xffff);
  }
  static T take(U32 word) { return static_cast<T>(kPart == Part::kHighHalf ? word >> 16 : word); }
};

template <class Move>
void defineLoad(MemoryTable& table, std::string_view names) {
  table.insert(names, {widest<Move::load>(), Move::kSize});
}

template <class Move>
void defineStore(MemoryTable& table, std::string_view names) {
  table.insert(names, {widest<Move::store>(), Move::kSize});
}

void defineTransfers(MemoryTable& table) {
  using enum Part;
  defineLoad<Transfer<U8>>(table, "load_ubyte load_u8 ds_read_u8");
  defineLoad<Transfer<I8>>(table, "load_sbyte load_i8 ds_read_i8");
  defineLoad<Transfer<U16>>(table, "load_ushort load_u16 ds_read_u16");
  defineLoad<Transfer<I16>>(table, "load_sshort load_i16 ds_read_i16");
  defineLoad<Transfer<U32>>(table, "load_dword load_b32 ds_read_b32");
  defineLoad<Transfer<U32, 2>>(table, "load_dwordx2 load_b64 ds_read_b64");
  defineLoad<Transfer<U32, 3>>(table, "load_dwordx3 load_b96 ds_read_b96");
  defineLoad<Transfer<U32, 4>>(table, "load_dwordx4 load_b128 ds_read_b128");
  defineLoad<Transfer<U8, 1, kLowHalf>>(table, "load_ubyte_d16 load_d16_u8 ds_read_u8_d16");
  defineLoad<Transfer<I8, 1, kLowHalf>>(table, "load_sbyte_d16 load_d16_i8 ds_read_i8_d16");
  defineLoad<Transfer<U16, 1, kLowHalf>>(table, "load_short_d16 load_d16_b16 ds_read_u16_d16");
  defineLoad<Transfer<U8, 1, kHighHalf>>(table,
                                         "load_ubyte_d16_hi load_d16_hi_u8 ds_read_u8_d16_hi");
  defineLoad<Transfer<I8, 1, kHighHalf>>(table,
                                         "load_sbyte_d16_hi load_d16_hi_i8 ds_read_i8_d16_hi");
  defineLoad<Transfer<U16, 1, kHighHalf>>(table,
                                          "load_short_d16_hi load_d16_hi_b16 ds_read_u16_d16_hi");
  defineLoad<Transfer<U32, 1, kWhole, 2>>(table, "ds_read2_b32");
  defineLoad<Transfer<U32, 2, kWhole, 2>>(table, "ds_read2_b64");

  defineStore<Transfer<U8>>(table, "store_byte store_b8 ds_write_b8");
  defineStore<Transfer<U16>>(table, "store_short store_b16 ds_write_b16");
  defineStore<Transfer<U32>>(table, "store_dword store_b32 ds_write_b32");
  defineStore<Transfer<U32, 2>>(table, "store_dwordx2 store_b64 ds_write_b64");
  defineStore<Transfer<U32, 3>>(table, "store_dwordx3 store_b96 ds_write_b96");
  defineStore<Transfer<U32, 4>>(table, "store_dwordx4 store_b128 ds_write_b128");
  defineStore<Transfer<U8, 1, kHighHalf>>(table,
                                          "store_byte_d16_hi store_d16_hi_b8 ds_write_b8_d16_hi");
  defineStore<Transfer<U16, 1, kHighHalf>>(
      table, "store_short_d16_hi store_d16_hi_b16 ds_write_b16_d16_hi");
  defineStore<Transfer<U32, 1, kWhole, 2>>(table, "ds_write2_b32");
  defineStore<Transfer<U32, 2, kWhole, 2>>(table, "ds_write2_b64");
}

// `Update` maps the old value and the lane's data (and its second data, if it takes that) to the
// new value. The host shares the memory, so these are real atomics.
template <class T, auto Update>
void atomic(Wave& wave, const Instruction& instruction) {
  wave.polls.noteProgress();
  Targets targets;
  locateOnThisHost(wave, instruction, 0, sizeof(T), Access::kAtomicWrite, targets);
  forLanesIn(wave.exec(), [&](U32 lane) {
    std::byte* host = targets.run ? targets.run + lane * sizeof(T) : targets.lanes[lane];
    if (reinterpret_cast<uintptr_t>(host) % sizeof(T) != 0) {
      raiseAccess(Fault::Kind::kMemory, addressOfLane(wave, instruction, lane), true,
                  "which is misaligned for an atomic");
    }
    const auto data = [&](U32 index) {
      return readLane<T>(&wave.vectors[instruction.sources[index].index], lane);
    };
    const auto updated = [&](T old) {
      if constexpr (std::is_invocable_v<decltype(Update), T, T>) {
        return Update(old, data(0));
      } else {
        return Update(old, data(0), data(1));
      }
    };
    const std::atomic_ref<T> cell(*reinterpret_cast<T*>(host));
    T old = cell.load();
    while (!cell.compare_exchange_weak(old, updated(old))) {
    }
    if (host == nowhere.written) old = 0;
    if (instruction.result) writeLane(&wave.vectors[instruction.result.index], lane, old);
  });
}

// RDNA's name is that of LDS, unless it is given.
template <class T, auto Update>
void defineAtomic(MemoryTable& table, std::string_view name, std::string_view ldsName,
                  std::string_view rdnaName = {}) {
  const bool isPair = sizeof(T) == 8 && std::is_integral_v<T>;
  table.insert(fmt::format("atomic_{0}{1} ds_{2}{4} atomic_{3}{4}", name, isPair ? "_x2" : "",
                           ldsName, rdnaName.empty() ? ldsName : rdnaName, kBitCount<T>),
               {atomic<T, Update>, sizeof(T)});
}

template <class T, class Float>
void defineAtomics(MemoryTable& table) {
  using Signed = std::make_signed_t<T>;
  defineAtomic<T, [](T /*old*/, T data) { return data; }>(table, "swap", "wrxchg_b", "swap_b");
  defineAtomic<T, [](T old, T data, T expected) { return old == expected ? data : old; }>(
      table, "cmpswap", "cmpst_b", "cmpswap_b");
  defineAtomic<T, add<T>>(table, "add", "add_u");
  defineAtomic<T, subtract<T>>(table, "sub", "sub_u");
  defineAtomic<T, lesser<T>>(table, "umin", "min_u");
  defineAtomic<T, greater<T>>(table, "umax", "max_u");
  defineAtomic<Signed, lesser<Signed>>(table, "smin", "min_i");
  defineAtomic<Signed, greater<Signed>>(table, "smax", "max_i");
  defineAtomic<T, bitAnd<T>>(table, "and", "and_b");
  defineAtomic<T, bitOr<T>>(table, "or", "or_b");
  defineAtomic<T, bitXor<T>>(table, "xor", "xor_b");
  defineAtomic<T, [](T old, T top) { return old >= top ? 0 : old + 1; }>(table, "inc", "inc_u");
  defineAtomic<T, [](T old, T top) { return old == 0 || old > top ? top : old - 1; }>(table, "dec",
                                                                                      "dec_u");
  const std::string type = fmt::format("_f{}", kBitCount<T>);
  defineAtomic<Float, add<Float>>(table, "add" + type, "add_f");
  defineAtomic<Float, [](Float a, Float b) { return std::fmin(a, b); }>(table, "min" + type,
                                                                        "min_f");
  defineAtomic<Float, [](Float a, Float b) { return std::fmax(a, b); }>(table, "max" + type,
                                                                        "max_f");
}

U32 addHalves(U32 a, U32 b) {
  const auto sum = [&](U32 shift) {
    return U32{bitsOf(add(fromBits<Half>(a >> shift), fromBits<Half>(b >> shift)))} << shift;
  };
  return sum(0) | sum(16);
}

// Each active lane takes `data` from the lane that `sourceOf` names; an inactive one gives zero.
template <class SourceOf>
void gather(Wave& wave, const Instruction& instruction, const Lanes& from, SourceOf sourceOf) {
  const Lanes data = from;  // The result may be the same register.
  const U64 active = wave.exec();
  Lanes& result = wave.vectors[instruction.result.index];
  forLanesIn(active, [&](U32 lane) {
    const U32 source = sourceOf(lane);
    result[lane] = (active >> source & 1) != 0 ? data[source] : 0;
  });
}

// On RDNA, the halves of a wave of 64 cannot reach each other.
U32 addressedLane(const Wave& wave, const Instruction& instruction, U32 lane) {
  const U32 address = wave.vectors[instruction.vectorAddress.index][lane] + instruction.offsets[0];
  return wave.code->isRdna() ? (lane & 32) | field(address, 2, 5) : field(address, 2, 6);
}

void permuteBackward(Wave& wave, const Instruction& instruction) {
  gather(wave, instruction, wave.vectors[instruction.sources[0].index],
         [&](U32 lane) { return addressedLane(wave, instruction, lane); });
}

void permuteForward(Wave& wave, const Instruction& instruction) {
  const Lanes& data = wave.vectors[instruction.sources[0].index];
  Lanes sent{};
  forLanesIn(wave.exec(),
             [&](U32 lane) { sent[addressedLane(wave, instruction, lane)] = data[lane]; });
  gather(wave, instruction, sent, identity<U32>);
}

void swizzle(Wave& wave, const Instruction& instruction) {
  const U32 pattern = instruction.offsets[0];
  if (pattern >= 0xc000) raise(Fault::Kind::kIllegalInstruction, "unimplemented swizzle pattern");
  gather(wave, instruction, wave.vectors[instruction.vectorAddress.index], [=](U32 lane) -> U32 {
    if (field(pattern, 15) != 0) return dppSourceLane(field(pattern, 0, 8), static_cast<I32>(lane));
    const U32 masked = (lane & field(pattern, 0, 5)) | field(pattern, 5, 5);
    return (lane & 32) | (masked ^ field(pattern, 10, 5));
  });
}

GridBarrier& gridBarrierOf(Wave& wave, const Instruction& instruction) {
  const U32 index = field(wave.scalars[kM0], 16, 6) + instruction.offsets[0];
  return (*wave.gridBarriers)[index % wave.gridBarriers->size()];
}

// The count comes in the address register.
void armGridBarrier(Wave& wave, const Instruction& instruction) {
  gridBarrierOf(wave, instruction).stillToWait =
      wave.vectors[instruction.vectorAddress.index][wave.firstActiveLane()];
}

// A waiting wave executes this again and again.
void waitAtGridBarrier(Wave& wave, const Instruction& instruction) {
  GridBarrier& barrier = gridBarrierOf(wave, instruction);
  if (!wave.releasesOnArrival) {
    wave.releasesOnArrival = barrier.releases;
    if (barrier.stillToWait-- == 0) {
      ++barrier.releases;
      armGridBarrier(wave, instruction);
    }
  }
  if (wave.releasesOnArrival == barrier.releases) {
    wave.pc = wave.code->at(instruction.address);
    wave.state = Wave::State::kAsleep;
  } else {
    wave.releasesOnArrival.reset();
  }
}

template <size_t kWords>
void loadScalars(Wave& wave, const Instruction& instruction) {
  const U64 address = wave.read<U64>(instruction.scalarAddress) +
                      wave.read<U32>(instruction.scalarOffset) + instruction.offsets[0];
  wave.memory->report(address & ~U64{3}, kWords * 4, Access::kScalarRead);
  std::memcpy(&wave.scalars[instruction.result.index],
              wave.memory->readable(address & ~U64{3}, kWords * 4), kWords * 4);
}

void readClock(Wave& wave, const Instruction& instruction) {
  wave.setScalar(instruction.result.index, wave.readClock());
}

// Of all the orders that a GPU's fences can ask for, x86 lacks only a store before a later load.
void fence(Wave& /*wave*/, const Instruction& /*instruction*/) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void releaseToSystem(Wave& wave, const Instruction& instruction) {
  fence(wave, instruction);
  if (Observer* observer = wave.memory->machine().observer) observer->observeSystemRelease();
}

}  // namespace

void defineMemoryOperations(MemoryTable& table) {
  locateOnThisHost = widestLocate();
  defineTransfers(table);
  defineImageOperations(table);
  defineAtomics<U32, float>(table);
  defineAtomics<U64, double>(table);
  table.insert("atomic_pk_add_f16 ds_pk_add_f16", {atomic<U32, addHalves>, 4});
  table.insert("ds_bpermute_b32", {permuteBackward});
  table.insert("ds_permute_b32", {permuteForward});
  table.insert("ds_swizzle_b32", {swizzle});
  table.insert("ds_gws_init", {armGridBarrier});
  table.insert("ds_gws_barrier", {waitAtGridBarrier});
  table.insert("s_load_dword s_load_b32", {loadScalars<1>});
  table.insert("s_load_dwordx2 s_load_b64", {loadScalars<2>});
  table.insert("s_load_dwordx4 s_load_b128", {loadScalars<4>});
  table.insert("s_load_dwordx8 s_load_b256", {loadScalars<8>});
  table.insert("s_load_dwordx16 s_load_b512", {loadScalars<16>});
  table.insert("s_memrealtime s_memtime", {readClock});
  table.insert("inv wbinvl1 wbinvl1_vol invl2 s_dcache_inv s_dcache_inv_vol s_dcache_wb", {fence});
  table.insert("gl0_inv gl1_inv s_gl1_inv", {fence});
  table.insert("wbl2", {releaseToSystem});
}

}  // namespace hipshot::emulator::shader
