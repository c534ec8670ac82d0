// The tables of calls that rocprofiler-register hands to a tool, which overwrites their slots in
// place. Their layout is that of the HIP headers that the library is built with.

#pragma once

#include <span>

#include "abi/observation/entry_point.hpp"

// The header needs all of HIP's types to come first.
#include <hip/amd_detail/amd_hip_gl_interop.h>
#include <hip/hip_deprecated.h>
#include <hip/amd_detail/hip_api_trace.hpp>

namespace hipshot::abi {

struct Tables : HipDispatchTable, HipCompilerDispatchTable, HipToolsDispatchTable {};
[[gnu::visibility("hidden")]] inline constinit Tables tables{};

// Whether the entry point's table has been filled and offered, or it has none.
bool isRegistered(const EntryPoint& entry) noexcept;

// Does that, with those of `all` that belong to the same table. As on stock, a table's first call
// is the time: a program that is its own tool has then been loaded, and ROCr has not started.
void registerTableOf(const EntryPoint& entry, std::span<const EntryPoint> all) noexcept;

}  // namespace hipshot::abi
