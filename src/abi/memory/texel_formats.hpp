// Between the runtime's description of a texel and the driver's.

#pragma once

#include "memory/image.hpp"

namespace hipshot::abi {

// Each throws unless HIP has such elements.
hipChannelFormatDesc channelsOf(memory::TexelFormat format);
memory::TexelFormat formatOf(const hipChannelFormatDesc& channels);

}  // namespace hipshot::abi
