// From what the compiler packs up to the one code object that a GPU needs.

#pragma once

#include "code/object_file.hpp"
#include "device/isa.hpp"

namespace hipshot::code {

// `packed` is a plain or compressed offload bundle, or a bare code object. The result may borrow
// from it. A bundle with nothing for the GPU is hipErrorNoBinaryForGpu.
ObjectFile unpack(Bytes packed, const device::Isa& gpu);

}  // namespace hipshot::code
