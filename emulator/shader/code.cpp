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

}  // namespace

Operand Encoded::source(U32 code, Type type) const {
  constexpr U64 kApertureLimit = 0xffffffff;
  const auto constant = [type](U64 value) { return Operand::immediate(value, type); };

  if (code >= kFirstVectorCode) return Operand::vector(code - kFirstVectorCode, type);
  if (code < 128 || code == kScc) return Operand::scalar(code, type);
  if (code <= 192) return constant(code - 128);
  if (code <= 208) return constant(U64{192} - code);
  if (code >= 240 && code <= 248) return constant(floatConstant(code - 240, type));
  switch (code) {
    case 235: return constant(kLdsAperture);
    case 236: return constant(kLdsAperture + kApertureLimit);
    case 237: return constant(kScratchAperture);
    case 238: return constant(kScratchAperture + kApertureLimit);
    case 255: return constant(type == Type::kDouble ? U64{second} << 32 : second);
    default: unimplemented();
  }
}

void Encoded::unimplemented() const {
  raise(Fault::Kind::kIllegalInstruction, fmt::format("unimplemented instruction '{}'", text));
}

bool Encoded::strip(std::string_view part) {
  const size_t position = name.find(part);
  if (position == std::string::npos) return false;
  name.erase(position, part.size());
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
  std::array<U32, 2> words{};
  const U64 available = std::min<U64>(sizeof words, range.address + range.size - address);
  std::memcpy(words.data(), memory.readable(address, available), available);

  const auto line = disassemble(processor_, {reinterpret_cast<U8*>(words.data()), available});
  if (!line) {
    raise(Fault::Kind::kIllegalInstruction, fmt::format("invalid instruction {:#010x}", words[0]));
  }
  Encoded encoded{line->text, line->text.substr(0, line->text.find(' ')), words[0], words[1],
                  processor_};
  for (const char* suffix : {"_e32", "_e64", "_sdwa", "_dpp"}) encoded.strip(suffix);

  // Built aside, so that an instruction that faults stays undecoded and faults again.
  Instruction decoded{.next = at(address + line->size), .address = address};
  if (field(encoded.first, 30, 2) == 0b10) {
    decodeScalar(encoded, decoded);
  } else if (encoded.name.starts_with("v_mfma_")) {
    decodeMatrix(encoded, decoded);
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
