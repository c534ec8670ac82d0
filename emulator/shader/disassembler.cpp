#include "disassembler.hpp"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <array>
#include <cstring>
#include <mutex>

namespace hipshot::emulator::shader {
namespace {

LLVMDisasmContextRef createContext(Processor processor) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  const char* name = processor == Processor::kGfx942 ? "gfx942" : "gfx90a";
  return LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", name, nullptr, 0, nullptr, nullptr);
}

}  // namespace

std::optional<Disassembly> disassemble(Processor processor, std::span<uint8_t> bytes) {
  // Never disposed of: kernels can still run while the process exits.
  static std::array<LLVMDisasmContextRef, 2> contexts{};
  static std::mutex mutex;

  const std::lock_guard lock(mutex);
  LLVMDisasmContextRef& context = contexts.at(static_cast<size_t>(processor));
  if (context == nullptr) context = createContext(processor);
  std::array<char, 256> text{};
  const size_t size =
      LLVMDisasmInstruction(context, bytes.data(), bytes.size(), 0, text.data(), text.size());
  if (size == 0) return std::nullopt;
  return Disassembly{text.data() + std::strspn(text.data(), " \t"), size};
}

}  // namespace hipshot::emulator::shader
