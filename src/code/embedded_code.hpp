// Kernels that are part of the project's own binaries.

#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "code/source_file.hpp"

namespace hipshot::device {
class Device;
}

namespace hipshot::code {

class Kernel;

// hipshot_device_bundle(), in cmake/DeviceCode.cmake, generates a function that returns one.
struct EmbeddedCode {
  // The code object for a GPU, which is named by its target ID, such as "gfx950:sramecc+:xnack-".
  // If the bundle has none, comgr compiles the sources, as it does for loadBuiltinKernels().
  std::vector<std::byte> codeObjectFor(const std::string& target) const;

  std::span<const std::byte> bundle;    // an offload bundle for the GPUs that the build knew
  std::span<const SourceFile> sources;  // the file with the kernels, and then its headers
};

// Loads the code for good, and finds kernels in it by name.
std::vector<const Kernel*> loadBuiltinKernels(device::Device& device, const EmbeddedCode& embedded,
                                              std::span<const char* const> names);

}  // namespace hipshot::code
