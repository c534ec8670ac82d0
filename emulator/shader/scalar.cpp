// The scalar unit: arithmetic, control flow and hardware registers.
#include <fmt/format.h>

#include <utility>

#include "arithmetic.hpp"
#include "code.hpp"
#include "decode.hpp"
#include "wave.hpp"

namespace hipshot::emulator::shader {
namespace {

struct ScalarOperation {
  Handler execute = nullptr;
  std::array<Type, 3> sources{};
};

// What an operation does to SCC, unless its result type says so.
enum class Scc { kKept, kNonZero };

// In an operation's signature, a bool stands for SCC.
template <class T>
T readSource(const Wave& wave, const Operand& operand) {
  if constexpr (std::is_same_v<T, bool>) {
    return wave.scalars[kScc] != 0;
  } else {
    return wave.read<T>(operand);
  }
}

template <auto Operation, Scc kEffect, class Result, class... Sources>
void compute(Wave& wave, const Instruction& instruction) {
  const Result result = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return Operation(readSource<Sources>(wave, instruction.sources[kIndex])...);
  }(std::index_sequence_for<Sources...>{});

  if constexpr (std::is_same_v<Result, bool>) {
    wave.scalars[kScc] = result;
  } else if constexpr (std::is_integral_v<Result>) {
    wave.setScalar(instruction.result.index, result);
    if constexpr (kEffect == Scc::kNonZero) wave.scalars[kScc] = result != 0;
  } else {
    wave.setScalar(instruction.result.index, result.value);
    wave.scalars[kScc] = result.flag;
  }
}

template <class T, auto Operation>
void saveExec(Wave& wave, const Instruction& instruction) {
  const T before = wave.scalar<T>(kExec);
  const auto after = static_cast<T>(Operation(wave.read<T>(instruction.sources[0]), before));
  wave.setScalar(instruction.result.index, before);
  wave.setScalar(kExec, after);
  wave.scalars[kScc] = after != 0;
}

class ScalarTable : public Table<ScalarOperation> {
 public:
  template <auto Operation, Scc kEffect = Scc::kKept>
  void define(std::string_view names) {
    [&]<class Result, class... Sources>(Result (*)(Sources...)) {
      insert(names, {compute<Operation, kEffect, Result, Sources...>, {typeOf<Sources>()...}});
    }(+Operation);
  }

  // `source` is the type of the first source, if the handler reads it.
  void control(std::string_view names, Handler handler, Type source = Type::kNone) {
    insert(names, {handler, {source}});
  }

  template <auto Operation>
  void logic(const std::string& name) {
    define<[](U32 a, U32 b) -> U32 { return Operation(a, b); }, Scc::kNonZero>(name + "_b32");
    define<Operation, Scc::kNonZero>(name + "_b64");
    control(name + "_saveexec_b32", saveExec<U32, Operation>, Type::kInt32);
    control(name + "_saveexec_b64", saveExec<U64, Operation>, Type::kInt64);
  }
};

template <class T>
void defineBitOperations(ScalarTable& table) {
  using Signed = std::make_signed_t<T>;
  const auto sized = [](const char* name) { return name + std::to_string(kBitCount<T>); };
  constexpr auto kExtract = []<class V>(V a, U32 where) {
    return extractBits(a, where, field(where, 16, 7));
  };

  table.define<identity<T>>(sized("s_mov_b"));
  table.define<[](T a, T b, bool scc) { return scc ? a : b; }>(sized("s_cselect_b"));
  table.define<bitNot<T>, Scc::kNonZero>(sized("s_not_b"));
  table.define<shiftLeft<T>, Scc::kNonZero>(sized("s_lshl_b"));
  table.define<shiftRight<T>, Scc::kNonZero>(sized("s_lshr_b"));
  table.define<shiftRight<Signed>, Scc::kNonZero>(sized("s_ashr_i"));
  table.define<bitMask<T>>(sized("s_bfm_b"));
  table.define<static_cast<T (*)(T, U32)>(kExtract), Scc::kNonZero>(sized("s_bfe_u"));
  table.define<static_cast<Signed (*)(Signed, U32)>(kExtract), Scc::kNonZero>(sized("s_bfe_i"));
  table.define<reverseBits<T>>(sized("s_brev_b"));
  table.define<[](T a) { return std::popcount(a); }, Scc::kNonZero>(sized("s_bcnt1_i32_b"));
  table.define<[](T a) { return std::popcount(~a); }, Scc::kNonZero>(sized("s_bcnt0_i32_b"));
  table.define<trailingZeros<T>>(sized("s_ff1_i32_b"));
  table.define<[](T a) { return trailingZeros(~a); }>(sized("s_ff0_i32_b"));
  table.define<leadingZeros<T>>(sized("s_flbit_i32_b"));
  table.define<[](T a, U32 bit) { return shiftRight(a, bit) % 2 == 0; }>(sized("s_bitcmp0_b"));
  table.define<[](T a, U32 bit) { return shiftRight(a, bit) % 2 == 1; }>(sized("s_bitcmp1_b"));
  // In the one-source encoding, a second source is the destination's old value.
  table.define<[](U32 bit, T old) { return old & ~shiftLeft<T>(1, bit); }>(sized("s_bitset0_b"));
  table.define<[](U32 bit, T old) { return old | shiftLeft<T>(1, bit); }>(sized("s_bitset1_b"));
  table.define<[](T a, T old, bool scc) { return scc ? a : old; }>(sized("s_cmov_b"));
}

template <class T>
void defineComparisons(ScalarTable& table, const std::string& type) {
  table.define<[](T a, T b) { return a == b; }>("s_cmp_eq_" + type);
  table.define<[](T a, T b) { return a != b; }>("s_cmp_lg_" + type);
  table.define<[](T a, T b) { return a < b; }>("s_cmp_lt_" + type);
  table.define<[](T a, T b) { return a <= b; }>("s_cmp_le_" + type);
  table.define<[](T a, T b) { return a > b; }>("s_cmp_gt_" + type);
  table.define<[](T a, T b) { return a >= b; }>("s_cmp_ge_" + type);
  table.define<[](T a, T b) { return Flagged<T>{lesser(a, b), a < b}; }>("s_min_" + type);
  table.define<[](T a, T b) { return Flagged<T>{greater(a, b), a > b}; }>("s_max_" + type);
}

Flagged<I32> checkOverflow(I64 exact) {
  return {static_cast<I32>(exact), !std::in_range<I32>(exact)};
}

template <U32 kShift>
Flagged<U32> shiftAndAdd(U32 a, U32 b) {
  const U64 sum = (U64{a} << kShift) + b;
  return {static_cast<U32>(sum), !std::in_range<U32>(sum)};
}

U32 magnitude(U32 a) { return static_cast<I32>(a) < 0 ? -a : a; }

void defineArithmetic(ScalarTable& table) {
  defineBitOperations<U32>(table);
  defineBitOperations<U64>(table);
  defineComparisons<I32>(table, "i32");
  defineComparisons<U32>(table, "u32");
  table.define<[](U64 a, U64 b) { return a == b; }>("s_cmp_eq_u64");
  table.define<[](U64 a, U64 b) { return a != b; }>("s_cmp_lg_u64");

  table.logic<bitAnd<U64>>("s_and");
  table.logic<bitOr<U64>>("s_or");
  table.logic<bitXor<U64>>("s_xor");
  table.logic<bitXnor<U64>>("s_xnor");
  table.logic<[](U64 a, U64 b) { return a & ~b; }>("s_andn2");
  table.logic<[](U64 a, U64 b) { return a | ~b; }>("s_orn2");
  table.logic<[](U64 a, U64 b) { return ~a & b; }>("s_andn1");
  table.logic<[](U64 a, U64 b) { return ~a | b; }>("s_orn1");
  table.logic<[](U64 a, U64 b) { return ~(a & b); }>("s_nand");
  table.logic<[](U64 a, U64 b) { return ~(a | b); }>("s_nor");

  table.define<shiftAndAdd<0>>("s_add_u32");
  table.define<shiftAndAdd<1>>("s_lshl1_add_u32");
  table.define<shiftAndAdd<2>>("s_lshl2_add_u32");
  table.define<shiftAndAdd<3>>("s_lshl3_add_u32");
  table.define<shiftAndAdd<4>>("s_lshl4_add_u32");
  table.define<addWithCarry>("s_addc_u32");
  table.define<[](U32 a, U32 b) { return subtractWithBorrow(a, b, false); }>("s_sub_u32");
  table.define<subtractWithBorrow>("s_subb_u32");
  table.define<[](I32 a, I32 b) { return checkOverflow(I64{a} + b); }>("s_add_i32");
  table.define<[](I32 a, I32 b) { return checkOverflow(I64{a} - b); }>("s_sub_i32");
  table.define<multiply<U32>>("s_mul_i32");
  table.define<multiplyHigh<U32>>("s_mul_hi_u32");
  table.define<multiplyHigh<I32>>("s_mul_hi_i32");
  table.define<magnitude, Scc::kNonZero>("s_abs_i32");
  table.define<[](U32 a, U32 b) { return magnitude(a - b); }, Scc::kNonZero>("s_absdiff_i32");
  table.define<leadingZeros<I32>>("s_flbit_i32");
  table.define<leadingZeros<I64>>("s_flbit_i32_i64");
  table.define<[](U32 a) { return signExtend(a, 8); }>("s_sext_i32_i8");
  table.define<[](U32 a) { return signExtend(a, 16); }>("s_sext_i32_i16");
  table.define<[](U32 a, U32 b) { return (a & 0xffff) | b << 16; }>("s_pack_ll_b32_b16");
  table.define<[](U32 a, U32 b) { return (a & 0xffff) | (b & ~0xffffU); }>("s_pack_lh_b32_b16");
  table.define<[](U32 a, U32 b) { return a >> 16 | (b & ~0xffffU); }>("s_pack_hh_b32_b16");
  table.define<[](U32 a, U32 b) { return a >> 16 | b << 16; }>("s_pack_hl_b32_b16");
  // The forms with a 16-bit immediate.
  table.define<[](U32 /*old*/, U32 a) { return a; }>("s_mov_i32");
  table.define<[](U32 old, U32 a, bool scc) { return scc ? a : old; }>("s_cmov_i32");
}

template <U16 kRegister, bool kNonZero>
void branchIf(Wave& wave, const Instruction& instruction) {
  const U64 value = kRegister == kScc ? wave.scalars[kScc] : wave.laneMask(kRegister);
  if ((value != 0) == kNonZero) wave.pc = instruction.target;
}

template <Wave::State kState>
void enter(Wave& wave, const Instruction& /*instruction*/) {
  wave.state = kState;
}

void saveReturnAddress(Wave& wave, const Instruction& instruction) {
  wave.setScalar(instruction.result.index, instruction.next->address);
}

void jump(Wave& wave, const Instruction& instruction) {
  wave.pc = wave.code->at(wave.read<U64>(instruction.sources[0]));
}

void trap(Wave& /*wave*/, const Instruction& instruction) {
  // Without a debugger attached, the debug trap does nothing.
  constexpr U32 kDebugTrap = 3;
  const U64 id = instruction.sources[1].constant & 0xff;
  if (id != kDebugTrap) raise(Fault::Kind::kTrap, fmt::format("trap {}", id));
}

[[noreturn]] void unimplementedMessage(U64 message) {
  raise(Fault::Kind::kIllegalInstruction, fmt::format("unimplemented message {}", message));
}

void sendMessage(Wave& wave, const Instruction& instruction) {
  constexpr U32 kInterrupt = 1;
  constexpr U32 kFreeVectorRegisters = 3;  // just before the wave ends
  const U64 message = instruction.sources[1].constant & 0xff;
  if (message == kFreeVectorRegisters && wave.code->isRdna()) return;
  if (message != kInterrupt) unimplementedMessage(message);
  wave.memory->machine().interrupt(wave.scalars[kM0]);
}

template <class T>
void askByMessage(Wave& wave, const Instruction& instruction) {
  constexpr U32 kRealTime = 131;
  const U64 message = instruction.sources[0].constant;
  if (message != kRealTime) unimplementedMessage(message);
  wave.setScalar(instruction.result.index, static_cast<T>(wave.readClock()));
}

// The bits of a hardware register that s_getreg and s_setreg name in their immediate.
struct RegisterBits {
  static constexpr U32 kMode = 1;
  static constexpr U32 kHardwareId = 4;
  static constexpr U32 kDie = 20;  // gfx942's XCC_ID
  static constexpr U32 kRdnaHardwareId = 23;
  static constexpr U32 kCycles = 29;  // RDNA's, of which it has 20 bits

  explicit RegisterBits(const Instruction& instruction) {
    const auto immediate = static_cast<U32>(instruction.sources[1].constant);
    id = field(immediate, 0, 6);
    offset = field(immediate, 6, 5);
    mask = ~0U >> (31 - field(immediate, 11, 5)) << offset;
  }
  [[noreturn]] void unimplemented() const {
    raise(Fault::Kind::kIllegalInstruction,
          fmt::format("unimplemented use of hardware register {}", id));
  }

  U32 id;
  U32 offset;
  U32 mask;
};

void getRegister(Wave& wave, const Instruction& instruction) {
  const RegisterBits bits(instruction);
  U32 value = 0;
  switch (bits.id) {
    case RegisterBits::kMode: value = wave.mode; break;
    case RegisterBits::kHardwareId:
    case RegisterBits::kRdnaHardwareId: value = wave.hardwareId; break;
    case RegisterBits::kCycles: value = field(wave.readClock(), 0, 20); break;
    case RegisterBits::kDie: break;
    default: bits.unimplemented();
  }
  wave.scalars[instruction.result.index] = (value & bits.mask) >> bits.offset;
}

void setRegister(Wave& wave, const Instruction& instruction) {
  const RegisterBits bits(instruction);
  if (bits.id != RegisterBits::kMode) bits.unimplemented();
  const U32 value = wave.read<U32>(instruction.sources[0]) << bits.offset;
  wave.mode = (wave.mode & ~bits.mask) | (value & bits.mask);
}

template <U32 kFirstBit>
void setFourModeBits(Wave& wave, const Instruction& instruction) {
  const U32 bits = field(instruction.sources[1].constant, 0, 4);
  wave.mode = (wave.mode & ~(0xfU << kFirstBit)) | bits << kFirstBit;
}

// M0 holds the index in bits 0-7, and in bits 12-15 the operands that it applies to.
void startIndexing(Wave& wave, const Instruction& instruction) {
  wave.mode |= kModeIndexing;
  wave.scalars[kM0] = (wave.scalars[kM0] & ~0xf0ffU) |
                      field(wave.read<U32>(instruction.sources[0]), 0, 8) |
                      field(wave.read<U32>(instruction.sources[1]), 0, 4) << 12;
}

// M0 is added to the number of the source register, or else of the destination.
template <class T, bool kIndexesSource>
void moveRelative(Wave& wave, const Instruction& instruction) {
  const Operand& source = instruction.sources[0];
  const auto moved = [&](U32 index) { return (index + wave.scalars[kM0]) % kVcc; };
  if constexpr (kIndexesSource) {
    wave.setScalar(instruction.result.index, wave.scalar<T>(moved(source.index)));
  } else {
    wave.setScalar(moved(instruction.result.index), wave.read<T>(source));
  }
}

void defineControl(ScalarTable& table) {
  // Every access has finished before the next instruction starts, so there is nothing to wait for.
  table.control("s_nop s_waitcnt s_setprio s_icache_inv s_wakeup", doNothing);
  table.control("s_waitcnt_vscnt s_waitcnt_vmcnt s_waitcnt_lgkmcnt s_waitcnt_expcnt", doNothing);
  table.control("s_waitcnt_depctr s_wait_idle s_delay_alu s_clause", doNothing);
  table.control("s_set_inst_prefetch_distance s_version", doNothing);
  table.control("s_endpgm", enter<Wave::State::kEnded>);
  table.control("s_barrier", enter<Wave::State::kAtBarrier>);
  table.control("s_sleep", enter<Wave::State::kAsleep>);
  table.control("s_trap", trap);
  table.control("s_sendmsg", sendMessage);
  table.control("s_sendmsg_rtn_b32", askByMessage<U32>);
  table.control("s_sendmsg_rtn_b64", askByMessage<U64>);

  table.control("s_branch", [](Wave& wave, const Instruction& self) { wave.pc = self.target; });
  table.control("s_cbranch_scc0", branchIf<kScc, false>);
  table.control("s_cbranch_scc1", branchIf<kScc, true>);
  table.control("s_cbranch_vccz", branchIf<kVcc, false>);
  table.control("s_cbranch_vccnz", branchIf<kVcc, true>);
  table.control("s_cbranch_execz", branchIf<kExec, false>);
  table.control("s_cbranch_execnz", branchIf<kExec, true>);
  table.control("s_getpc_b64", saveReturnAddress);
  table.control("s_setpc_b64", jump, Type::kInt64);
  table.control(
      "s_swappc_b64",
      [](Wave& wave, const Instruction& self) {
        jump(wave, self);
        saveReturnAddress(wave, self);
      },
      Type::kInt64);
  table.control("s_call_b64", [](Wave& wave, const Instruction& self) {
    wave.pc = self.target;
    saveReturnAddress(wave, self);
  });

  table.control("s_getreg_b32", getRegister);
  table.control("s_setreg_b32 s_setreg_imm32_b32", setRegister);
  table.control("s_round_mode", setFourModeBits<0>);
  table.control("s_denorm_mode", setFourModeBits<4>);
  table.control("s_movrels_b32", moveRelative<U32, true>, Type::kInt32);
  table.control("s_movrels_b64", moveRelative<U64, true>, Type::kInt64);
  table.control("s_movreld_b32", moveRelative<U32, false>, Type::kInt32);
  table.control("s_movreld_b64", moveRelative<U64, false>, Type::kInt64);
  table.control("s_set_gpr_idx_on", startIndexing, Type::kInt32);
  table.control("s_set_gpr_idx_off",
                [](Wave& wave, const Instruction& /*self*/) { wave.mode &= ~kModeIndexing; });
}

void defineAll(ScalarTable& table) {
  defineArithmetic(table);
  defineControl(table);
}

}  // namespace

void decodeScalar(Encoded& encoded, Instruction& instruction) {
  constexpr U32 kOneSource = 0x17d;
  constexpr U32 kProgramControl = 0x17f;
  const U32 word = encoded.first;
  const U32 encoding = word >> 23;
  const bool hasImmediate =
      encoding == kProgramControl || (word >> 28 == 0xb && encoding < kOneSource);

  // s_addk_i32 is s_add_i32 on its destination and its immediate, and so on.
  if (const size_t k = encoded.name.find("k_"); hasImmediate && k != std::string::npos) {
    encoded.name.erase(k, 1);
  }
  const ScalarOperation& operation = permanent<ScalarTable, defineAll>().at(encoded);
  instruction.execute = operation.execute;
  instruction.result = Operand::scalar(encoded.scalarRegister(field(word, 16, 7)));

  auto& sources = instruction.sources;
  if (hasImmediate) {
    sources[0] = encoded.name == "s_setreg_imm32_b32"
                     ? Operand::immediate(encoded.second)
                     : encoded.source(field(word, 16, 7), Type::kInt32);
    sources[1] = Operand::immediate(encoded.name.ends_with("_u32") ? field(word, 0, 16)
                                                                   : signExtend(word, 16));
    return;
  }
  if (encoded.name.starts_with("s_sendmsg_rtn")) {
    sources[0] = Operand::immediate(field(word, 0, 8));
  } else if (operation.sources[0] != Type::kNone) {
    sources[0] = encoded.source(field(word, 0, 8), operation.sources[0]);
  }
  if (encoding == kOneSource) {
    sources[1] = instruction.result;
  } else if (operation.execute == startIndexing) {
    sources[1] = Operand::immediate(field(word, 8, 8));
  } else {
    sources[1] = encoded.source(field(word, 8, 8), operation.sources[1]);
  }
}

}  // namespace hipshot::emulator::shader
