#include "disassembler.hpp"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <array>
#include <cstring>
#include <mutex>

namespace hipshot::emulator::shader {
namespace {

// In the order of Processor.
constexpr std::array kProcessorNames{"gfx90a", "gfx942", "gfx1100"};

LLVMDisasmContextRef createContext(Target target) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  return LLVMCreateDisasmCPUFeatures(
      "amdgcn-amd-amdhsa", kProcessorNames.at(static_cast<size_t>(target.processor)),
      target.waveSize == 32 ? "+wavefrontsize32" : "+wavefrontsize64", nullptr, 0, nullptr,
      nullptr);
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
  const size_t size =
      LLVMDisasmInstruction(context, bytes.data(), bytes.size(), 0, text.data(), text.size());
  if (size == 0) return std::nullopt;
  return Disassembly{text.data() + std::strspn(text.data(), " \t"), size};
}

}  // namespace hipshot::emulator::shader
