#include "disassembler.hpp"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <array>
#include <cstring>
#include <mutex>

namespace hipshot::emulator::shader {
namespace {

LLVMDisasmContextRef createContext() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  return LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", "gfx90a", nullptr, 0, nullptr, nullptr);
}

}  // namespace

std::optional<Disassembly> disassemble(std::span<uint8_t> bytes) {
  // Never disposed of: kernels can still run while the process exits.
  static LLVMDisasmContextRef context = createContext();
  static std::mutex mutex;

  const std::lock_guard lock(mutex);
  std::array<char, 256> text{};
  const size_t size =
      LLVMDisasmInstruction(context, bytes.data(), bytes.size(), 0, text.data(), text.size());
  if (size == 0) return std::nullopt;
  return Disassembly{text.data() + std::strspn(text.data(), " \t"), size};
}

}  // namespace hipshot::emulator::shader
