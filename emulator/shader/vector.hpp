// Vector arithmetic. An operation is a plain function of one lane's values. Its signature gives the
// operands' types, and one executor supplies whatever its encoding asks for: constants, modifiers,
// sub-words, other lanes' values, packed halves and the EXEC mask.
#pragma once

#include <utility>

#include "decode.hpp"

namespace hipshot::emulator::shader {

// A kernel computes all 64 lanes, active or not, so an operation must be safe for any input.
struct LaneOperands {
  std::array<const Lanes*, 4> sources;
  Lanes* result;
  Lanes* flags;  // 0 or 1
};

// As an operation's last parameter: which lane this is.
struct LaneIndex {
  U32 value;
};

struct VectorOperation {
  LaneKernel kernel = nullptr;
  std::array<Type, 4> sources{};
  Type result = Type::kNone;
  bool hasFlag = false;
};

template <auto Operation, class Signature = decltype(+Operation)>
struct Lanewise;

template <auto Operation, class Result, class... Sources>
struct Lanewise<Operation, Result (*)(Sources...)> {
  static constexpr bool kOnlyFlag = std::is_same_v<Result, bool>;
  static constexpr bool kFlagged = std::is_class_v<Result>;

  static VectorOperation describe() {
    VectorOperation operation{widest<run>(), {typeOf<Sources>()...}};
    operation.hasFlag = kOnlyFlag || kFlagged;
    if constexpr (kFlagged) {
      operation.result = typeOf<decltype(Result::value)>();
    } else if constexpr (!kOnlyFlag) {
      operation.result = typeOf<Result>();
    }
    return operation;
  }

  [[gnu::always_inline]] static void run(const LaneOperands& shared) {
    const LaneOperands operands = shared;  // a copy, which the stores cannot alias
    FOR_ALL_LANES(lane) step(operands, lane, std::index_sequence_for<Sources...>{});
  }

 private:
  template <class T>
  [[gnu::always_inline]] static T read(const Lanes* source, size_t lane) {
    if constexpr (std::is_same_v<T, LaneIndex>) {
      return {static_cast<U32>(lane)};
    } else if constexpr (std::is_same_v<T, bool>) {
      return (*source)[lane] != 0;
    } else {
      return readLane<T>(source, lane);
    }
  }

  template <size_t... kIndex>
  [[gnu::always_inline, gnu::flatten]] static void step(const LaneOperands& operands, size_t lane,
                                                        std::index_sequence<kIndex...> /*all*/) {
    const Result result = Operation(read<Sources>(operands.sources[kIndex], lane)...);
    if constexpr (kOnlyFlag) {
      (*operands.flags)[lane] = result;
    } else if constexpr (kFlagged) {
      writeLane(operands.result, lane, result.value);
      (*operands.flags)[lane] = result.flag;
    } else {
      writeLane(operands.result, lane, result);
    }
  }
};

// Beside the mnemonics, it holds v_cmp_TYPE for all comparisons of a type, and NAME_clamp for an
// integer operation that saturates.
class VectorTable : public Table<VectorOperation> {
 public:
  template <auto Operation>
  void define(std::string_view names) {
    insert(names, Lanewise<Operation>::describe());
  }
};

// A comparison's opcode ends in the outcomes that satisfy it: less, equal, greater, unordered.
template <class T>
bool compare(T a, T b, U32 accepted) {
  return (accepted & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8)) != 0;
}

void defineIntegerOperations(VectorTable& table);
void defineFloatOperations(VectorTable& table);
void defineSmallFloatOperations(VectorTable& table);

// The handler for a fully decoded instruction that has a kernel.
Handler vectorHandler(const Instruction& instruction);
}  // namespace hipshot::emulator::shader
