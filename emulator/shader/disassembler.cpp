#include "disassembler.hpp"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <array>
#include <cstring>
#include <mutex>
#include <vector>

namespace hipshot::emulator::shader {
namespace {

// In the order of Processor.
constexpr std::array kProcessorNames{"gfx90a", "gfx942", "gfx1100"};

LLVMDisasmContextRef createContext(Target target) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  std::string features = target.waveSize == 32 ? "+wavefrontsize32" : "+wavefrontsize64";
  if (isRdna(target.processor)) features += ",+real-true16";
  return LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa",
                                     kProcessorNames.at(static_cast<size_t>(target.processor)),
                                     features.c_str(), nullptr, 0, nullptr, nullptr);
}

// RDNA's 16-bit operations can name the upper halves of registers, which LLVM 19 knows of only
// some. With the lower halves, an instruction has the same name and length.
std::vector<uint8_t> withLowerHalves(std::span<const uint8_t> instruction) {
  std::vector<uint8_t> bytes(instruction.begin(), instruction.end());
  const bool isShortVector = bytes[3] < 0x80;
  const bool isLongVector = bytes[3] >> 2 == 0b110101;
  if (isShortVector) bytes[3] &= ~0x01;  // the top bit of the result's number
  if (isLongVector) bytes[1] &= ~0x78;   // op_sel
  return bytes;
}

}  // namespace

std::optional<Disassembly> disassemble(Target target, std::span<uint8_t> bytes) {
  // Never disposed of: kernels can still run while the process exits.
  static std::array<std::array<LLVMDisasmContextRef, 2>, kProcessorNames.size()> contexts{};
  static std::mutex mutex;

  const std::lock_guard lock(mutex);
  LLVMDisasmContextRef& context =
      contexts.at(static_cast<size_t>(target.processor))[target.waveSize / 64];
  if (context == nullptr) context = createContext(target);
  std::array<char, 256> text{};
  const auto decode = [&](std::span<uint8_t> from) {
    return LLVMDisasmInstruction(context, from.data(), from.size(), 0, text.data(), text.size());
  };
  size_t size = decode(bytes);
  if (size == 0 && isRdna(target.processor)) {
    std::vector<uint8_t> lower = withLowerHalves(bytes);
    size = decode(lower);
  }
  if (size == 0) return std::nullopt;
  return Disassembly{text.data() + std::strspn(text.data(), " \t"), size};
}

}  // namespace hipshot::emulator::shader
