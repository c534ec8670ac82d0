// RDNA's matrix products (WMMA): D = A * B + C, each of 16 by 16. All lanes take part, whatever
// EXEC says.
//
// A lane holds a row of A and a column of B, so each group of 16 lanes has a copy of both. The
// rows of C and D are dealt to the groups in turn, one to a register, and a group computes its rows
// from its own copies.
#include <cmath>

#include "arithmetic.hpp"
#include "decode.hpp"
#include "wave.hpp"

namespace hipshot::emulator::shader {
namespace {

constexpr U32 kSize = 16;

// An element of A or B that is an integer, signed if its operand says so.
template <U32 kBits>
struct Integer {
  static constexpr U32 kWidth = kBits;
  static I32 widen(U32 word, U32 bit, bool isSigned) {
    return extendPart(word, bit, kBits, isSigned);
  }
};

template <class T>
struct Floating {
  static constexpr U32 kWidth = 16;
  static float widen(U32 word, U32 bit, bool /*isSigned*/) {
    return static_cast<float>(fromBits<T>(word >> bit));
  }
};

template <class Input, class Sum>
struct Product {
  // Sixteen products of bytes cannot overflow.
  using Wide = std::conditional_t<std::is_integral_v<Sum>, I32, float>;
  using Factor = Wide[kSize][kLanes];  // by depth

  [[gnu::always_inline]] static void unpack(const Wave& wave, const Operand& source,
                                            Factor& factor) {
    const bool isSigned = source.signExtended;
    for (U32 k = 0; k < kSize; ++k) {
      const U32 bit = k * Input::kWidth;
      const Lanes& words = wave.vectors[source.index + bit / 32];
      FOR_ALL_LANES(lane) factor[k][lane] = Input::widen(words[lane], bit % 32, isSigned);
    }
  }

  [[gnu::always_inline]] static void execute(Wave& wave, const Instruction& instruction) {
    Factor a;
    Factor b;
    unpack(wave, instruction.sources[0], a);
    unpack(wave, instruction.sources[1], b);

    // C may overlap D, so all of it is read before any is written.
    const U32 groups = wave.size / kSize;
    const Operand& c = instruction.sources[2];
    const bool isConstant = c.kind == Operand::Kind::kConstant;
    const U32 shift = instruction.result.shift;
    Wide sums[kSize][kSize];
    Sum results[kSize][kSize];
    for (U32 row = 0; row < kSize; ++row) {
      const U32 first = row % groups * kSize;
      Sum addends[kSize];
      for (U32 column = 0; column < kSize; ++column) {
        addends[column] = fromBits<Sum>(
            isConstant ? c.constant
                       : wave.vectors[c.index + row / groups][first + column] >> shift);
        sums[row][column] = std::is_integral_v<Sum> ? 0 : static_cast<Wide>(addends[column]);
      }
      for (U32 k = 0; k < kSize; ++k) {
        INDEPENDENT_STEPS for (U32 column = 0; column < kSize; ++column) {
          sums[row][column] =
              accumulate(a[k][first + row], b[k][first + column], sums[row][column]);
        }
      }
      for (U32 column = 0; column < kSize; ++column) {
        results[row][column] = finish(sums[row][column], addends[column], instruction.clamps);
      }
    }
    // A result of 16 bits leaves the other half of its register alone.
    const U32 kept = sizeof(Sum) == 2 ? 0xffff0000 >> shift : 0;
    for (U32 row = 0; row < kSize; ++row) {
      U32* words =
          &wave.vectors[instruction.result.index + row / groups][row % groups * size_t{kSize}];
      for (U32 column = 0; column < kSize; ++column) {
        words[column] = (words[column] & kept) | U32{bitsOf(results[row][column])} << shift;
      }
    }
  }

  [[gnu::always_inline]] static Wide accumulate(Wide a, Wide b, Wide sum) {
    if constexpr (std::is_integral_v<Wide>) {
      return a * b + sum;
    } else {
      return std::fma(a, b, sum);
    }
  }

  // Floats start from their addend, and integers get it last so that they can saturate.
  [[gnu::always_inline]] static Sum finish(Wide sum, Sum addend, bool clamps) {
    if constexpr (std::is_integral_v<Sum>) {
      return clamps ? saturate<Sum>(I64{sum} + addend) : static_cast<Sum>(I64{sum} + addend);
    } else if constexpr (std::is_same_v<Sum, Bfloat>) {
      return Bfloat::nearestTo(sum);
    } else {
      return static_cast<Sum>(sum);
    }
  }
};

struct Operation {
  Handler execute;
  Type sum;  // a bfloat counts as a 16-bit integer
};

template <class Input, class Sum>
void define(Table<Operation>& table, std::string_view name, Type sum = typeOf<Sum>()) {
  table.insert(name, {widest<Product<Input, Sum>::execute>(), sum});
}

void defineAll(Table<Operation>& table) {
  define<Floating<Half>, float>(table, "v_wmma_f32_16x16x16_f16");
  define<Floating<Half>, Half>(table, "v_wmma_f16_16x16x16_f16");
  define<Floating<Bfloat>, float>(table, "v_wmma_f32_16x16x16_bf16");
  define<Floating<Bfloat>, Bfloat>(table, "v_wmma_bf16_16x16x16_bf16", Type::kInt16);
  define<Integer<8>, I32>(table, "v_wmma_i32_16x16x16_iu8");
  define<Integer<4>, I32>(table, "v_wmma_i32_16x16x16_iu4");
}

}  // namespace

void decodeWaveMatrix(Encoded& encoded, Instruction& instruction) {
  const U32 first = encoded.first;
  const U32 second = encoded.second;
  const Operation& operation = permanent<Table<Operation>, defineAll>().at(encoded);
  instruction.execute = operation.execute;
  // For integers, the bits that would negate A and B say that they are signed. rocBLAS sets C's
  // too.
  const bool isInteger = operation.sum == Type::kInt32;
  instruction.clamps = field(first, 15) != 0;
  const U32 negations = field(first, 8, 3) | (isInteger ? 0 : field(second, 29, 3));
  if (negations != 0 || (instruction.clamps && !isInteger)) encoded.unimplemented();
  for (U32 index = 0; index < 3; ++index) {
    Operand& source = instruction.sources[index];
    source = encoded.source(field(second, index * 9, 9), operation.sum);
    source.signExtended = field(second, 29 + index) != 0;
    const bool isConstantSum = index == 2 && source.kind == Operand::Kind::kConstant;
    if (source.kind != Operand::Kind::kVector && !isConstantSum) encoded.unimplemented();
  }
  if (operation.sum == Type::kInt16) instruction.sources[2].constant >>= 16;  // from a float's
  instruction.result = Operand::vector(field(first, 0, 8));
  instruction.result.shift = isNarrow(operation.sum) ? field(first, 13) * 16 : 0;
}

}  // namespace hipshot::emulator::shader
