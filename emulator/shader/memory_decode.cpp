// The encodings of scalar, LDS, flat, buffer and image instructions.
#include "memory.hpp"

namespace hipshot::emulator::shader {
namespace {

const MemoryOperation& lookUp(const Encoded& encoded, Instruction& instruction) {
  const auto& operation = permanent<MemoryTable, defineMemoryOperations>().at(encoded);
  instruction.execute = operation.execute;
  return operation;
}

Operand dataRegister(U32 index, U32 inAccumulators) {
  return Operand::vector(index + inAccumulators * kFirstAccumulator);
}

void decodeScalarMemory(Encoded& encoded, Instruction& instruction) {
  const U32 first = encoded.first;
  const U32 second = encoded.second;
  lookUp(encoded, instruction);
  instruction.result = Operand::scalar(encoded.scalarRegister(field(first, 6, 7)));
  instruction.scalarAddress = Operand::scalar(field(first, 0, 6) * 2);
  if (encoded.isRdna()) {
    instruction.offsets[0] = signExtend(second, 21);
    instruction.scalarOffset = encoded.source(field(second, 25, 7), Type::kInt32);
    return;
  }
  const bool hasImmediate = field(first, 17) != 0;
  if (hasImmediate) instruction.offsets[0] = signExtend(second, 21);
  if (field(first, 14) != 0) {
    instruction.scalarOffset = Operand::scalar(field(second, 25, 7));
  } else if (!hasImmediate) {
    instruction.scalarOffset = Operand::scalar(field(second, 0, 7));
  }
}

void decodeLds(Encoded& encoded, Instruction& instruction) {
  const U32 first = encoded.first;
  const U32 second = encoded.second;
  const bool isGlobal = field(first, encoded.isRdna() ? 17 : 16) != 0;
  if (isGlobal && !encoded.name.starts_with("ds_gws_")) encoded.unimplemented();
  const bool returns = encoded.strip("_rtn");
  const U32 spacing = encoded.strip("st64") ? 64 : 1;
  const U32 size = lookUp(encoded, instruction).size;

  const U32 inAccumulators = encoded.isRdna() ? 0 : field(first, 25);
  instruction.addressing = Addressing::kLds;
  instruction.vectorAddress = Operand::vector(field(second, 0, 8));
  instruction.sources = {dataRegister(field(second, 8, 8), inAccumulators),
                         dataRegister(field(second, 16, 8), inAccumulators)};
  instruction.result = dataRegister(field(second, 24, 8), inAccumulators);
  if (!returns) instruction.result.kind = Operand::Kind::kNone;
  // Unlike the other compare-and-swaps, gfx9's names the expected value first.
  if (!encoded.isRdna() && encoded.name.starts_with("ds_cmpst"))
    std::swap(instruction.sources[0], instruction.sources[1]);

  if (encoded.name.starts_with("ds_read2") || encoded.name.starts_with("ds_write2")) {
    instruction.offsets = {static_cast<I32>(field(first, 0, 8) * size * spacing),
                           static_cast<I32>(field(first, 8, 8) * size * spacing)};
  } else {
    instruction.offsets[0] = static_cast<I32>(field(first, 0, 16));
  }
}

// What the flat and buffer encodings share.
void decodeData(Encoded& encoded, Instruction& instruction, U32 result, bool returns) {
  encoded.name.erase(0, encoded.name.find('_') + 1);
  const U32 words = lookUp(encoded, instruction).size / 4;
  const U32 data = field(encoded.second, 8, 8);
  const U32 inAccumulators = encoded.isRdna() ? 0 : field(encoded.second, 23);
  instruction.sources = {dataRegister(data, inAccumulators),
                         dataRegister(data + words, inAccumulators)};
  instruction.result = dataRegister(result, inAccumulators);
  if (!returns) instruction.result.kind = Operand::Kind::kNone;
}

constexpr U32 kFlatSegment = 0;
constexpr U32 kScratchSegment = 1;

// What each GPU keeps at bits of its own in the flat encoding.
struct FlatFields {
  U32 segment;
  bool isCoherent;  // an atomic operation returns a value, or a load is atomic or volatile
  bool isNontemporal;
  bool hasScalar;
  bool scratchHasVector;
};

FlatFields gfx9FlatFields(const Encoded& encoded) {
  constexpr U32 kNoScalar = 0x7f;
  const U32 first = encoded.first;
  const U32 segment = field(first, 14, 2);
  // Compilers reach scratch through a buffer on gfx90a, where bit 13 is a load straight into LDS.
  // On gfx942 it says that a scratch address has a vector part.
  const bool isGfx942 = encoded.processor == Processor::kGfx942;
  if (segment == kScratchSegment ? !isGfx942 : field(first, 13) != 0) encoded.unimplemented();
  // There, a load is also atomic if it has the scope of the GPU (sc1).
  const bool loadsAtomically =
      isGfx942 && field(first, 25) != 0 && encoded.name.find("_load_") != std::string::npos;
  return {.segment = segment,
          .isCoherent = field(first, 16) != 0 || loadsAtomically,
          // Bit 17 is slc on gfx90a, where a nontemporal load has glc too, and nt on gfx942.
          .isNontemporal = field(first, 17) != 0 && !loadsAtomically,
          .hasScalar = field(encoded.second, 16, 7) != kNoScalar,
          .scratchHasVector = field(first, 13) != 0};
}

FlatFields rdnaFlatFields(const Encoded& encoded) {
  const U32 scalar = field(encoded.second, 16, 7);
  return {.segment = field(encoded.first, 16, 2),
          .isCoherent = field(encoded.first, 14) != 0,
          .isNontemporal = field(encoded.first, 15) != 0,
          .hasScalar = encoded.scalarRegister(scalar) != kDiscard,
          .scratchHasVector = field(encoded.second, 23) != 0};
}

void decodeFlat(Encoded& encoded, Instruction& instruction) {
  const U32 first = encoded.first;
  const U32 second = encoded.second;
  const FlatFields fields = encoded.isRdna() ? rdnaFlatFields(encoded) : gfx9FlatFields(encoded);
  decodeData(encoded, instruction, field(second, 24, 8), fields.isCoherent);
  instruction.isNontemporal = fields.isNontemporal;

  const bool isFlat = fields.segment == kFlatSegment;
  const bool isScratch = fields.segment == kScratchSegment;
  const bool hasScalar = !isFlat && fields.hasScalar;
  instruction.offsets[0] = signExtend(isFlat ? field(first, 0, 12) : first, 13);
  if (hasScalar) instruction.scalarAddress = encoded.source(field(second, 16, 7), Type::kInt32);
  if (!isScratch || fields.scratchHasVector) {
    instruction.vectorAddress = Operand::vector(field(second, 0, 8));
  }
  instruction.addressing = hasScalar ? Addressing::kBased : Addressing::kFlat;
  if (isScratch) instruction.addressing = Addressing::kScratch;
}

void decodeBuffer(Encoded& encoded, Instruction& instruction) {
  const U32 first = encoded.first;
  const U32 second = encoded.second;
  const bool isRdna = encoded.isRdna();
  // On gfx942 a write-back reaches the system only with sc0. Without, it is a plain fence.
  if (encoded.processor == Processor::kGfx942 && encoded.name == "buffer_wbl2" &&
      field(first, 14) == 0) {
    encoded.name = "buffer_inv";
  }
  // An index, and a status result on RDNA or a load straight into LDS on gfx9.
  if ((isRdna ? field(second, 23) | field(second, 21) : field(first, 13) | field(first, 16)) != 0) {
    encoded.unimplemented();
  }
  decodeData(encoded, instruction, field(second, 8, 8), field(first, 14) != 0);
  instruction.isNontemporal = field(first, isRdna ? 12 : 17) != 0;

  instruction.addressing = Addressing::kBuffer;
  const bool stores = encoded.name.starts_with("store_");
  for (U32 word = 0; word < instruction.offsets.size(); ++word) {
    instruction.offsets[word] = static_cast<I32>(field(first, 0, 12) + word * 4);
    if (stores) instruction.sources[word] = Operand::vector(instruction.sources[0].index + word);
  }
  if ((isRdna ? field(second, 22) : field(first, 12)) != 0) {
    instruction.vectorAddress = Operand::vector(field(second, 0, 8));
  }
  instruction.scalarAddress = Operand::scalar(field(second, 16, 5) * 4);
  instruction.scalarOffset = encoded.source(field(second, 24, 8), Type::kInt32);
}

// RDNA names the shape in the instruction, and may name the registers of its coordinates one by
// one.
void decodeRdnaCoordinates(const Encoded& encoded, Instruction& instruction) {
  // 1 to 3 dimensions, a cube, and layers of 1 or 2 dimensions.
  constexpr std::array<U32, 8> kCoordinates{1, 2, 3, 0, 2, 3};
  const U32 count = kCoordinates[field(encoded.first, 2, 3)];
  if (count == 0) encoded.unimplemented();
  instruction.namesLayer = true;
  for (U32 axis = 1; axis < 3; ++axis) {
    Operand& coordinate = instruction.sources[1 + axis];
    if (field(encoded.first, 0) != 0) coordinate.index = field(encoded.last, (axis - 1) * 8, 8);
    if (axis >= count) coordinate = {};
  }
}

void decodeImage(Encoded& encoded, Instruction& instruction) {
  const U32 first = encoded.first;
  const U32 second = encoded.second;
  // 16-bit coordinates, a status result, or 16-bit data.
  if ((encoded.isRdna() ? field(first, 15, 3) | field(second, 21, 2)
                        : field(first, 15) | field(first, 17) | field(second, 31)) != 0) {
    encoded.unimplemented();
  }
  lookUp(encoded, instruction);
  instruction.channelMask = field(first, 8, 4);
  instruction.namesLayer = field(first, 14) != 0;
  instruction.scalarAddress = Operand::scalar(field(second, 16, 5) * 4);
  instruction.result = instruction.sources[0] = dataRegister(field(second, 8, 8), field(first, 16));
  for (U32 axis = 0; axis < 3; ++axis) {
    instruction.sources[1 + axis] = Operand::vector(field(second, 0, 8) + axis);
  }
  if (encoded.isRdna()) decodeRdnaCoordinates(encoded, instruction);
}

}  // namespace

void decodeMemory(Encoded& encoded, Instruction& instruction) {
  const U32 encoding = encoded.first >> 26;
  if (encoding == (encoded.isRdna() ? 0b111101 : 0b110000)) {
    return decodeScalarMemory(encoded, instruction);
  }
  switch (encoding) {
    case 0b110110: decodeLds(encoded, instruction); break;
    case 0b110111: decodeFlat(encoded, instruction); break;
    case 0b111000: decodeBuffer(encoded, instruction); break;
    case 0b111100: decodeImage(encoded, instruction); break;
    default: encoded.unimplemented();
  }
  instruction.result.preservesRest = encoded.isRdna();
}

}  // namespace hipshot::emulator::shader
