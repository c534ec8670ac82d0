// ROCm's code object manager, comgr. It holds all of LLVM, so it is loaded only when it is needed.

#pragma once

#include "code/object_file.hpp"
#include "code/source_file.hpp"
#include "device/isa.hpp"

namespace hipshot::code {

// Compiles HIP that uses neither HIP's headers nor the device libraries. The first source includes
// the others. Throws hipErrorNoBinaryForGpu if comgr is missing or cannot do it.
ObjectFile compileWithComgr(std::span<const SourceFile> sources, const device::Isa& gpu);

}  // namespace hipshot::code
