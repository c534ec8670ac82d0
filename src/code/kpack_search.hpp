// Finding a binary's device code in the kpack archives that it has been moved to.

#pragma once

#include "code/object_file.hpp"
#include "device/isa.hpp"

namespace hipshot::code {

// `reference` is what the binary's wrapper points to, and `unit` the index of its translation unit.
// If no archive has the code, it throws hipErrorInvalidImage, and says where it has looked.
//
// Threading: any thread may call it.
ObjectFile findInKpackArchives(const void* reference, uint32_t unit, const device::Isa& gpu);

}  // namespace hipshot::code
