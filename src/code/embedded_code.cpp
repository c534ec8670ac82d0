#include "code/embedded_code.hpp"

#include "code/bundle.hpp"
#include "code/code_object.hpp"
#include "code/comgr.hpp"

namespace hipshot::code {
namespace {

ObjectFile fileFor(const EmbeddedCode& embedded, const device::Isa& gpu) {
  try {
    return unpack(embedded.bundle, gpu);
  } catch (const Error& refusal) {
    if (refusal.code() != hipErrorNoBinaryForGpu) throw;
  }
  return compileWithComgr(embedded.sources, gpu);
}

}  // namespace

std::vector<std::byte> EmbeddedCode::codeObjectFor(const std::string& target) const {
  const ObjectFile file = fileFor(*this, device::Isa::parse("amdgcn-amd-amdhsa--" + target));
  return {file.elf().begin(), file.elf().end()};
}

std::vector<const Kernel*> loadBuiltinKernels(device::Device& device, const EmbeddedCode& embedded,
                                              std::span<const char* const> names) {
  const auto code = makeRef<CodeObject>(device, fileFor(embedded, device.isa));
  std::vector<const Kernel*> kernels;
  for (const char* name : names) {
    kernels.push_back(code->findKernel(name));
    require(kernels.back() != nullptr, hipErrorInvalidImage, "a kernel of the library is missing");
  }
  code->retain();
  return kernels;
}

}  // namespace hipshot::code
