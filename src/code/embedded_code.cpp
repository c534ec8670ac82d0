#include "code/embedded_code.hpp"

#include "code/code_object.hpp"

namespace hipshot::code {

std::vector<std::byte> EmbeddedCode::codeObjectFor(const std::string& target) const {
  const Image image = Image::select(bundle, device::Isa::parse("amdgcn-amd-amdhsa--" + target));
  return {image.elf().begin(), image.elf().end()};
}

std::vector<const Kernel*> loadBuiltinKernels(device::Device& device, const EmbeddedCode& embedded,
                                              std::span<const char* const> names) {
  const auto code = makeRef<CodeObject>(device, Image::select(embedded.bundle, device.isa));
  std::vector<const Kernel*> kernels;
  for (const char* name : names) {
    kernels.push_back(code->findKernel(name));
    require(kernels.back() != nullptr, hipErrorInvalidImage, "a kernel of the library is missing");
  }
  code->retain();
  return kernels;
}

}  // namespace hipshot::code
