// The matrix unit: D = A * B + C, for several blocks at once, with every matrix spread over the
// lanes of a wave. All lanes take part, whatever EXEC says.
#include <fmt/format.h>

#include <cmath>

#include "decode.hpp"
#include "wave.hpp"

namespace hipshot::emulator::shader {
namespace {

// Blocks of kSize x kDepth times kDepth x kSize.
template <class Input, class Sum, U32 kSize, U32 kDepth, U32 kBlocks>
struct Product {
  // Integers wrap.
  using Wide = std::conditional_t<std::is_integral_v<Sum>, U32, Sum>;

  // A's rows and B's columns lie alike: lanes count the row, then the block, then the depth. A
  // lane packs its run of the depth into one or two registers.
  using Factor = Wide[kBlocks][kDepth][kSize];
  static constexpr U32 kRun = kDepth * kSize * kBlocks / kLanes;

  [[gnu::always_inline]] static void unpack(const Lanes* registers, Factor& factor) {
    using Packed = std::conditional_t<(kRun * sizeof(Input) > 4), U64, U32>;
    for (U32 lane = 0; lane < kLanes; ++lane) {
      const U64 packed = readLane<Packed>(registers, lane);
      for (U32 step = 0; step < kRun; ++step) {
        const auto element = fromBits<Input>(packed >> step * sizeof(Input) * 8);
        factor[lane / kSize % kBlocks][lane / kSize / kBlocks * kRun + step][lane % kSize] =
            static_cast<Wide>(static_cast<Sum>(element));
      }
    }
  }

  // Where a row of C or D starts. Its columns are in the lanes that follow.
  struct Place {
    U32 item;
    U32 lane;
  };

  // Four rows of 32-bit sums share their lanes. Such groups fill the wave, block after block, and
  // then the next four registers. Rows of doubles do that one by one, the blocks' first rows first.
  static constexpr Place placeOf(U32 block, U32 row) {
    constexpr U32 kGroupsPerWave = kLanes / kSize;
    constexpr U32 kRows = sizeof(Sum) == 8 ? 1 : 4;
    const U32 group = kRows == 1 ? row * kBlocks + block : (block * kSize + row) / kRows;
    return {group / kGroupsPerWave * kRows + row % kRows, group % kGroupsPerWave * kSize};
  }

  [[gnu::always_inline]] static void execute(Wave& wave, const Instruction& instruction) {
    constexpr U32 kWords = sizeof(Sum) / 4;
    Factor a;
    Factor b;
    unpack(&wave.vectors[instruction.sources[0].index], a);
    unpack(&wave.vectors[instruction.sources[1].index], b);

    // C may overlap D, so all of it is read before any is written.
    std::array<Lanes, size_t{kBlocks} * kSize * kSize / kLanes * kWords> sums;
    if (const Operand& c = instruction.sources[2]; c.kind == Operand::Kind::kVector) {
      std::memcpy(sums.data(), &wave.vectors[c.index], sizeof sums);
    } else {
      for (size_t word = 0; word < sums.size(); word += kWords) {
        FOR_ALL_LANES(lane) writeLane(&sums[word], lane, fromBits<Sum>(c.constant));
      }
    }
    for (U32 block = 0; block < kBlocks; ++block) {
      for (U32 row = 0; row < kSize; ++row) {
        const auto [item, first] = placeOf(block, row);
        Lanes* registers = &sums[item * kWords];
        for (U32 column = 0; column < kSize; ++column) {
          auto sum = readLane<Wide>(registers, first + column);
          for (U32 k = 0; k < kDepth; ++k)
            sum = accumulate(a[block][k][row], b[block][k][column], sum);
          writeLane(registers, first + column, sum);
        }
      }
    }
    std::memcpy(&wave.vectors[instruction.result.index], sums.data(), sizeof sums);
  }

  [[gnu::always_inline]] static Wide accumulate(Wide a, Wide b, Wide sum) {
    if constexpr (std::is_integral_v<Wide>) {
      return a * b + sum;
    } else {
      return std::fma(a, b, sum);
    }
  }
};

struct MatrixOperation {
  Handler execute;
  Type sum;
};
using MatrixTable = Table<MatrixOperation>;

// `sum` and `input` are the mnemonic's words for the two types.
template <class Input, class Sum, U32 kSize, U32 kDepth, U32 kBlocks>
void define(MatrixTable& table, std::string_view sum, std::string_view input) {
  table.insert(fmt::format("v_mfma_{0}_{1}x{1}x{2}{3}", sum, kSize, kDepth, input),
               {widest<Product<Input, Sum, kSize, kDepth, kBlocks>::execute>(), typeOf<Sum>()});
}

// Each type of 32-bit sum comes in five shapes. A lane holds `kRun` elements of each factor.
template <class Input, class Sum, U32 kRun>
void defineShapes(MatrixTable& table, std::string_view sum, std::string_view input) {
  define<Input, Sum, 32, kRun, 2>(table, sum, input);
  define<Input, Sum, 16, kRun, 4>(table, sum, input);
  define<Input, Sum, 4, kRun, 16>(table, sum, input);
  define<Input, Sum, 32, 2 * kRun, 1>(table, sum, input);
  define<Input, Sum, 16, 4 * kRun, 1>(table, sum, input);
}

void defineAll(MatrixTable& table) {
  defineShapes<float, float, 1>(table, "f32", "f32");
  defineShapes<Half, float, 4>(table, "f32", "f16");
  defineShapes<Bfloat, float, 2>(table, "f32", "bf16");
  defineShapes<Bfloat, float, 4>(table, "f32", "bf16_1k");
  defineShapes<I8, I32, 4>(table, "i32", "i8");
  define<double, double, 16, 4, 1>(table, "f64", "f64");
  define<double, double, 4, 4, 4>(table, "f64", "f64");
}

// The table has gfx90a's names. gfx942 writes v_mfma_f32_32x32x4bf16_1k as
// v_mfma_f32_32x32x4_2b_bf16, and has no narrower kind of bfloat product.
void respellForGfx90a(Encoded& encoded) {
  for (const char* blocks : {"_2b", "_4b", "_16b"}) encoded.strip(blocks);
  encoded.name.erase(encoded.name.rfind('_'), 1);
  if (encoded.name.ends_with("bf16")) encoded.name += "_1k";
}

}  // namespace

void decodeMatrix(Encoded& encoded, Instruction& instruction) {
  const U32 first = encoded.first;
  const U32 second = encoded.second;
  // A block of A, or some lanes of B, would stand in for the others.
  if (field(first, 8, 7) != 0 || field(second, 29, 3) != 0) encoded.unimplemented();
  if (encoded.processor == Processor::kGfx942) respellForGfx90a(encoded);
  const MatrixOperation& operation = permanent<MatrixTable, defineAll>().at(encoded);
  instruction.execute = operation.execute;
  for (U32 index = 0; index < 3; ++index) {
    Operand& source = instruction.sources[index];
    source = encoded.source(field(second, index * 9, 9), operation.sum);
    if (source.kind == Operand::Kind::kVector) {
      source.index +=
          kFirstAccumulator * (index < 2 ? field(second, 27 + index) : field(first, 15));
    } else if (index < 2 || source.kind != Operand::Kind::kConstant) {
      encoded.unimplemented();
    }
  }
  instruction.result = Operand::vector(field(first, 0, 8) + kFirstAccumulator * field(first, 15));
}

}  // namespace hipshot::emulator::shader
