#include "code.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "decode.hpp"
#include "disassembler.hpp"

namespace hipshot::emulator::shader {
namespace {

U64 floatConstant(U32 index, Type type) {
  // The hardware's 1/(2 pi) is one unit in the last place below the nearest double.
  constexpr auto kInverseTau = fromBits<double>(0x3fc45f306dc9c882);
  constexpr std::array kValues{0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, kInverseTau};
  const double value = kValues[index];
  if (isWide(type)) return bitsOf(value);
  const auto single = static_cast<float>(value);
  return type == Type::kHalf ? bitsOf(static_cast<Half>(single)) : bitsOf(single);
}

// RDNA3 renamed many instructions that gfx9 has too, and the tables have gfx9's names.
constexpr auto kRenamings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"v_dual_", "v_"},
    {"_nc_", "_"},
    {"_not0_", "n1_"},
    {"_not1_", "n2_"},
    {"s_ctz_", "s_ff1_"},
    {"s_clz_i32_u", "s_flbit_i32_b"},
    {"s_cls_", "s_flbit_"},
    {"v_ctz_i32_", "v_ffbl_"},
    {"v_clz_i32_", "v_ffbh_"},
    {"v_cls_", "v_ffbh_"},
    {"add_co_ci_", "addc_co_"},
    {"sub_co_ci_", "subb_co_"},
    {"subrev_co_ci_", "subbrev_co_"},
    {"dx9_zero", "legacy"},
    {"dot2acc", "dot2c"},
    {"cvt_floor", "cvt_flr"},
    {"cvt_nearest", "cvt_rpi"},
    {"cvt_pk_rtz", "cvt_pkrtz"},
    {"ds_load", "ds_read"},
    {"ds_storexchg", "ds_wrxchg"},
    {"ds_store", "ds_write"},
    {"ds_cmpstore", "ds_cmpst"},
    {"_2addr", "2"},
    {"_stride64", "st64"},
});

// RDNA3 has a null register at gfx9's code for M0, and M0 after it.
constexpr U32 kRdnaNull = 124;
constexpr U32 kRdnaM0 = 125;

}  // namespace

void Encoded::takeNameFrom(std::string_view assembly) {
  name = assembly.substr(0, assembly.find(' '));
  for (const char* suffix : {"_e32", "_e64", "_sdwa", "_dpp"}) strip(suffix);
  if (!isRdna()) return;
  for (const auto& [theirs, ours] : kRenamings) replace(theirs, ours);
}

U16 Encoded::scalarRegister(U32 code) const {
  if (isRdna() && code == kRdnaNull) return kDiscard;
  return isRdna() && code == kRdnaM0 ? kM0 : code;
}

Operand Encoded::source(U32 code, Type type) const {
  constexpr U64 kApertureLimit = 0xffffffff;
  const auto constant = [type](U64 value) { return Operand::immediate(value, type); };

  if (code >= kFirstVectorCode) return Operand::vector(code - kFirstVectorCode, type);
  if (isRdna() && code == kRdnaNull) return constant(0);
  if (code < 128 || code == kScc) return Operand::scalar(scalarRegister(code), type);
  if (code <= 192) return constant(code - 128);
  if (code <= 208) return constant(U64{192} - code);
  if (code >= 240 && code <= 248) return constant(floatConstant(code - 240, type));
  switch (code) {
    case 235: return constant(kLdsAperture);
    case 236: return constant(kLdsAperture + kApertureLimit);
    case 237: return constant(kScratchAperture);
    case 238: return constant(kScratchAperture + kApertureLimit);
    case 255: return constant(type == Type::kDouble ? U64{last} << 32 : last);
    default: unimplemented();
  }
}

void Encoded::unimplemented() const {
  raise(Fault::Kind::kIllegalInstruction, fmt::format("unimplemented instruction '{}'", text));
}

bool Encoded::replace(std::string_view part, std::string_view replacement) {
  const size_t position = name.find(part);
  if (position == std::string::npos) return false;
  name.replace(position, part.size(), replacement);
  return true;
}

Instruction* Code::at(U64 address) {
  Instruction& instruction = instructions_[address];
  instruction.address = address;
  return &instruction;
}

void Code::decode(Instruction& instruction, AddressSpace& memory) {
  const U64 address = instruction.address;
  const MappedRange range = memory.rangeOf(address, 4, false);
  std::array<U32, 3> words{};
  const U64 available = std::min<U64>(sizeof words, range.address + range.size - address);
  std::memcpy(words.data(), memory.readable(address, available), available);

  const auto line = disassemble(target_, {reinterpret_cast<U8*>(words.data()), available});
  if (!line) {
    raise(Fault::Kind::kIllegalInstruction, fmt::format("invalid instruction {:#010x}", words[0]));
  }
  Encoded encoded{.text = line->text,
                  .first = words[0],
                  .second = words[1],
                  .last = words[line->size / 4 - 1],
                  .processor = target_.processor};
  encoded.takeNameFrom(encoded.text);

  // Built aside, so that an instruction that faults stays undecoded and faults again.
  Instruction decoded{.next = at(address + line->size), .address = address};
  if (field(encoded.first, 30, 2) == 0b10) {
    decodeScalar(encoded, decoded);
  } else if (encoded.name.starts_with("v_mfma_")) {
    decodeMatrix(encoded, decoded);
  } else if (encoded.name.starts_with("v_wmma_")) {
    decodeWaveMatrix(encoded, decoded);
  } else if (encoded.text.starts_with("v_dual_")) {
    decodeDualIssue(encoded, decoded);
  } else if (encoded.name.starts_with("v_")) {
    decodeVector(encoded, decoded);
  } else {
    decodeMemory(encoded, decoded);
  }
  if (encoded.name.find("branch") != std::string::npos || encoded.name == "s_call_b64") {
    decoded.target = at(decoded.next->address + I64{4} * signExtend(encoded.first, 16));
  }
  instruction = std::move(decoded);
}

}  // namespace hipshot::emulator::shader
