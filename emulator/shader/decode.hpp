// From an instruction's bits to an Instruction.
//
// LLVM says whether the bits are valid, how long the instruction is and what it is called. The name
// picks the semantics from a table; the operands sit at bits that the encoding fixes.
#pragma once

#include <ranges>
#include <string>
#include <string_view>
#include <unordered_map>

#include "dispatch.hpp"
#include "instruction.hpp"

namespace hipshot::emulator::shader {

struct Encoded {
  std::string_view text;
  std::string name;  // the mnemonic as the tables have it
  U32 first = 0;
  U32 second = 0;
  U32 last = 0;  // the instruction's last word, which is where a literal or DPP's controls go
  Processor processor = Processor::kGfx90a;

  bool isRdna() const { return shader::isRdna(processor); }
  // Takes the name from the start of an instruction's text.
  void takeNameFrom(std::string_view assembly);
  // The operand that a 9-bit source code stands for.
  Operand source(U32 code, Type type) const;
  // The place in a wave's scalars of the register that a 7-bit code stands for.
  U16 scalarRegister(U32 code) const;
  [[noreturn]] void unimplemented() const;
  // Removes the first occurrence of `part` from the name, and says whether there was one.
  bool strip(std::string_view part) { return replace(part, ""); }
  bool replace(std::string_view part, std::string_view replacement);
};

template <class Entry>
class Table {
 public:
  // `names` is one mnemonic, or several with spaces between.
  void insert(std::string_view names, const Entry& entry) {
    for (const auto name : std::views::split(names, ' ')) {
      entries_.emplace(std::string(name.begin(), name.end()), entry);
    }
  }
  const Entry* find(const std::string& name) const {
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : &found->second;
  }
  const Entry& at(const Encoded& encoded) const {
    const Entry* entry = find(encoded.name);
    if (entry == nullptr) encoded.unimplemented();
    return *entry;
  }

 private:
  std::unordered_map<std::string, Entry> entries_;
};

// A table that is filled at its first use and outlives static destructors.
template <class T, void (*Fill)(T&)>
const T& permanent() {
  static const T* const table = [] {
    auto* filling = new T;
    Fill(*filling);
    return filling;
  }();
  return *table;
}

inline void doNothing(Wave& /*wave*/, const Instruction& /*instruction*/) {}

void decodeScalar(Encoded& encoded, Instruction& instruction);
void decodeVector(Encoded& encoded, Instruction& instruction);
void decodeDualIssue(const Encoded& encoded, Instruction& instruction);
void decodeWaveMatrix(Encoded& encoded, Instruction& instruction);
void decodeMatrix(Encoded& encoded, Instruction& instruction);
void decodeMemory(Encoded& encoded, Instruction& instruction);

}  // namespace hipshot::emulator::shader
