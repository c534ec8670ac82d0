// The encodings of vector arithmetic: 32-bit (with SDWA), 64-bit, packed and dual, and DPP.
#include "lane_moves.hpp"
#include "vector.hpp"

namespace hipshot::emulator::shader {
namespace {

constexpr U32 kLiteralCode = 255;

void defineAll(VectorTable& table) {
  defineIntegerOperations(table);
  defineFloatOperations(table);
  defineSmallFloatOperations(table);
}

void selectHalf(Operand& operand, U32 half) {
  operand.shift = half * 16;
  operand.width = 16;
}

// In RDNA's 32-bit encodings, the top bit of a 16-bit register's number picks a half.
void selectHalfByNumber(Operand& operand) {
  if (operand.kind != Operand::Kind::kVector || !isNarrow(operand.type)) return;
  selectHalf(operand, operand.index / 128);
  operand.index %= 128;
  operand.preservesRest = true;
}

// SDWA numbers the four bytes, the two halves and then the whole word.
void selectPart(Operand& operand, U32 part) {
  if (part < 4) {
    operand.shift = part * 8;
    operand.width = 8;
  } else if (part < 6) {
    selectHalf(operand, part - 4);
  }
}

void noteModifiers(Instruction& instruction) {
  for (Operand& source : instruction.sources) {
    // An operation takes the low half of a word by itself.
    const bool isLowHalf = isNarrow(source.type) && source.width == 16 && source.shift == 0;
    source.modified = (source.width < 32 && !isLowHalf) || source.absolute || source.negated;
  }
  instruction.result.modified =
      instruction.result.width < 32 || instruction.clamps || instruction.scale != 1;
}

class VectorDecoder {
 public:
  VectorDecoder(Encoded& encoded, Instruction& instruction)
      : encoded_(encoded),
        instruction_(instruction),
        first_(encoded.first),
        second_(encoded.second) {}

  void decode() {
    const bool isLong = first_ >> 31 != 0;
    if (isLong) {
      codes_ = {field(second_, 0, 9), field(second_, 9, 9), field(second_, 18, 9), kVcc};
      destination_ = field(first_, 0, 8);
    } else {
      codes_ = {field(first_, 0, 9), kFirstVectorCode + field(first_, 9, 8), kVcc, kVcc};
      destination_ = field(first_, 17, 8);
    }

    if (const auto* move = permanent<Table<LaneMove>, defineLaneMoves>().find(encoded_.name)) {
      return decodeLaneMove(*move, isLong);
    }
    if (isDppCode(codes_[0])) {
      instruction_.shuffle = std::make_shared<LaneShuffle>(decodeDpp(encoded_, codes_[0]));
      codes_[0] = kFirstVectorCode + field(encoded_.last, 0, 8);
    }
    if (encoded_.name.starts_with("v_accvgpr_")) {
      decodeAccumulatorMove();
    } else if (encoded_.name.starts_with("v_fma_mix")) {
      decodeMixed();
    } else if (encoded_.name.starts_with("v_pk_") && isLong) {
      decodePacked();
    } else if (encoded_.name.starts_with("v_dot") && isPackedEncoding()) {
      decodeDotProduct();
    } else if (isLong) {
      decodeLong();
    } else {
      decodeShort();
    }
    // On RDNA, v_cmpx writes nothing but EXEC.
    if (encoded_.isRdna() && std::exchange(instruction_.writesExec, false)) {
      instruction_.flagResult.index = kExec;
    }
    noteModifiers(instruction_);
    instruction_.execute = vectorHandler(instruction_);
  }

 private:
  bool isPackedEncoding() const {
    return encoded_.isRdna() ? first_ >> 24 == 0xcc : first_ >> 23 == 0x1a7;
  }

  void decodeLaneMove(const LaneMove& move, bool isLong) {
    instruction_.execute = move.execute;
    for (U32 index = 0; index < 3; ++index) {
      instruction_.sources[index] = encoded_.source(codes_[index], Type::kInt32);
    }
    instruction_.sources[3] = Operand::immediate(isLong ? field(first_, 11, 4) : 0);
    instruction_.result.index =
        move.writesScalar ? encoded_.scalarRegister(destination_) : destination_;
  }

  // v_fmac_f32, v_dot4c_i32_i8 and their like add to their destination.
  bool accumulates() const {
    const std::string& name = encoded_.name;
    return name.find("mac_") != std::string::npos || (name.starts_with("v_dot") && name[6] == 'c');
  }

  // Finds the operation and gives it plain operands. The opcode matters only to comparisons.
  void bind(bool clamps, U32 opcode = 0) {
    std::string& name = encoded_.name;
    const bool compares = name.starts_with("v_cmp");
    if (compares) {
      instruction_.writesExec = name.starts_with("v_cmpx");
      const bool classifies = name.find("_class_") != std::string::npos;
      name = (classifies ? "v_cmp_class" : "v_cmp") + name.substr(name.rfind('_'));
      // Inline constant 128 + n is n. Integers are never unordered, so bit 3 does them no harm.
      codes_[2] = 128 + field(opcode, 0, 4);
    } else if (accumulates()) {
      codes_[2] = kFirstVectorCode + destination_;
    } else if (name.find("ak_") != std::string::npos) {
      codes_[2] = kLiteralCode;
    } else if (name.find("mk_") != std::string::npos) {
      codes_[2] = std::exchange(codes_[1], kLiteralCode);
    }

    const auto& table = permanent<VectorTable, defineAll>();
    const VectorOperation* operation = &table.at(encoded_);
    instruction_.clamps = clamps && isFloating(operation->result);
    if (clamps && !instruction_.clamps && !compares) {
      name += "_clamp";
      operation = &table.at(encoded_);
    }

    instruction_.kernel = operation->kernel;
    for (const Type type : operation->sources) {
      if (type == Type::kNone) break;
      const U32 index = instruction_.sourceCount++;
      instruction_.sources[index] = encoded_.source(codes_[index], type);
    }
    if (!compares) instruction_.result = Operand::vector(destination_, operation->result);
    if (operation->hasFlag) instruction_.flagResult = Operand::scalar(kVcc, Type::kFlag);
  }

  void setScale(U32 code) { instruction_.scale = std::array{1.0F, 2.0F, 4.0F, 0.5F}[code]; }

  // Reads a negate bit and, just above it, an absolute-value bit.
  void setSignModifiers(Operand& source, U32 bit) const {
    source.negated = field(second_, bit) != 0;
    source.absolute = field(second_, bit + 1) != 0;
  }

  void decodeShort() {
    constexpr U32 kSdwa = 0xf9;
    constexpr U32 kDppWithSigns = 0xfa;
    if (codes_[0] == kSdwa) return decodeSdwa();
    bind(false, destination_);
    if (field(first_, 0, 9) == kDppWithSigns) {
      setSignModifiers(instruction_.sources[0], 20);
      setSignModifiers(instruction_.sources[1], 22);
    }
    if (!encoded_.isRdna()) return;
    for (Operand& source : instruction_.sources) selectHalfByNumber(source);
    selectHalfByNumber(instruction_.result);
  }

  void decodeSdwa() {
    const bool compares = encoded_.name.starts_with("v_cmp");
    codes_[0] = field(second_, 0, 8) + (field(second_, 23) != 0 ? 0 : kFirstVectorCode);
    if (field(second_, 31) != 0) codes_[1] -= kFirstVectorCode;
    bind(!compares && field(second_, 13) != 0, destination_);

    for (U32 index = 0; index < 2; ++index) {
      Operand& source = instruction_.sources[index];
      selectPart(source, field(second_, 16 + index * 8, 3));
      source.signExtended = field(second_, 19 + index * 8) != 0;
      setSignModifiers(source, 20 + index * 8);
    }
    if (!compares) {
      selectPart(instruction_.result, field(second_, 8, 3));
      instruction_.result.signExtended = field(second_, 11, 2) == 1;
      instruction_.result.preservesRest = field(second_, 11, 2) == 2;
      setScale(field(second_, 14, 2));
    } else if (field(second_, 15) != 0) {
      instruction_.flagResult.index = field(second_, 8, 7);
    }
  }

  void decodeLong() {
    // gfx9's older 16-bit opcodes clear the upper half of their result; the rest can pick a half.
    constexpr U32 kFirstWithHalfSelection = 0x1f0;
    const U32 opcode = field(first_, 16, 10);
    bind(field(first_, 15) != 0, opcode);
    setScale(field(second_, 27, 2));

    Operand& result = instruction_.result;
    // A carry's register takes the place of the absolute-value and half-selection bits.
    const bool carries = result && instruction_.flagResult;
    instruction_.flagResult.index =
        encoded_.scalarRegister(carries ? field(first_, 8, 7) : destination_);
    for (U32 index = 0; index < 3; ++index) {
      Operand& source = instruction_.sources[index];
      source.negated = field(second_, 29 + index) != 0;
      source.absolute = !carries && field(first_, 8 + index) != 0;
      if (carries || field(first_, 11 + index) == 0) continue;
      if (isNarrow(source.type)) {
        selectHalf(source, 1);
      } else if (encoded_.isRdna()) {
        encoded_.unimplemented();
      }
    }
    if (isNarrow(result.type) && (encoded_.isRdna() || opcode >= kFirstWithHalfSelection)) {
      selectHalf(result, field(first_, 14));
      if (accumulates()) selectHalf(instruction_.sources[2], field(first_, 14));
      result.preservesRest = true;
    }
    if (encoded_.name.starts_with("v_cvt_sr_")) selectPart(result, field(first_, 13, 2));
  }

  U32 lowSelector(U32 index) const { return field(first_, 11 + index); }
  U32 highSelector(U32 index) const {
    return index == 2 ? field(first_, 14) : field(second_, 27 + index);
  }

  // v_pk_add_f16 is v_add_f16 twice, and so on.
  void decodePacked() {
    const bool moves = encoded_.name == "v_pk_mov_b32";
    encoded_.strip("pk_");
    bind(field(first_, 15) != 0);
    instruction_.partner = std::make_unique<Instruction>();
    Instruction& high = *instruction_.partner;
    high.kernel = instruction_.kernel;
    high.sources = instruction_.sources;
    high.sourceCount = instruction_.sourceCount;
    high.result = instruction_.result;
    high.clamps = instruction_.clamps;

    const bool narrow = isNarrow(high.result.type);
    const auto select = [narrow](Operand& operand, U32 half) {
      if (narrow) {
        selectHalf(operand, half);
      } else {
        operand.index += half;
        operand.constant >>= half * 32;
      }
    };
    if (moves) high.sources[0] = encoded_.source(codes_[1], Type::kInt32);
    for (U32 index = 0; index < high.sourceCount; ++index) {
      select(instruction_.sources[index], lowSelector(index));
      select(high.sources[index], moves ? lowSelector(1) : highSelector(index));
      instruction_.sources[index].negated = field(second_, 29 + index) != 0;
      high.sources[index].negated = field(first_, 8 + index) != 0;
    }
    select(instruction_.result, 0);
    select(high.result, 1);
    high.result.preservesRest = true;
    noteModifiers(high);
  }

  // The sources are taken as whole words, so their halves must be in the usual order.
  void decodeDotProduct() {
    const bool reorders = field(first_, 11, 3) != 0 || field(second_, 27, 2) != 0b11;
    // In RDNA's integer products, the bits that would negate say which factors are signed.
    const bool hasSigns = encoded_.name.find("_iu") != std::string::npos;
    const bool negates = (field(first_, 8, 3) | field(second_, 29, 3) >> (hasSigns ? 2 : 0)) != 0;
    codes_[3] = 128 + field(second_, 29, 2);
    if (reorders || negates) encoded_.unimplemented();
    bind(field(first_, 15) != 0);
  }

  // Each source is a float, or either half of a word.
  void decodeMixed() {
    bind(field(first_, 15) != 0);
    for (U32 index = 0; index < 3; ++index) {
      Operand& source = instruction_.sources[index];
      if (highSelector(index) != 0) {
        source.constant = encoded_.source(codes_[index], Type::kHalf).constant;
        selectHalf(source, lowSelector(index));
        source.widensHalf = true;
      }
      source.negated = field(second_, 29 + index) != 0;
      source.absolute = field(first_, 8 + index) != 0;
    }
    if (instruction_.result.type == Type::kHalf) {
      selectHalf(instruction_.result, encoded_.name == "v_fma_mixhi_f16" ? 1 : 0);
      instruction_.result.preservesRest = true;
    }
  }

  void decodeAccumulatorMove() {
    if (!encoded_.name.starts_with("v_accvgpr_write")) codes_[0] += kFirstAccumulator;
    if (!encoded_.name.starts_with("v_accvgpr_read")) destination_ += kFirstAccumulator;
    encoded_.name = "v_mov_b32";
    bind(false);
  }

  Encoded& encoded_;
  Instruction& instruction_;
  U32 first_;
  U32 second_;
  std::array<U32, 4> codes_{};  // of the sources
  U32 destination_ = 0;         // in a 32-bit comparison, these bits are the opcode
};

}  // namespace

void decodeVector(Encoded& encoded, Instruction& instruction) {
  VectorDecoder(encoded, instruction).decode();
}

// Two operations of the 32-bit encoding, whose destinations are one even and one odd register.
void decodeDualIssue(const Encoded& encoded, Instruction& instruction) {
  constexpr std::string_view kSeparator = " :: ";
  const auto decodeOne = [&](size_t textStart, U32 sources, U32 destination, Instruction& decoded) {
    Encoded single = encoded;
    single.takeNameFrom(encoded.text.substr(textStart));
    single.first = field(sources, 0, 17) | destination << 17;
    decodeVector(single, decoded);
  };
  const U32 destination = field(encoded.second, 24, 8);
  auto partner = std::make_unique<Instruction>();
  decodeOne(0, encoded.first, destination, instruction);
  decodeOne(encoded.text.find(kSeparator) + kSeparator.size(), encoded.second,
            field(encoded.second, 17, 7) * 2 + (~destination & 1), *partner);
  instruction.partner = std::move(partner);
  instruction.execute = vectorHandler(instruction);
}

}  // namespace hipshot::emulator::shader
