// What rocprofiler-register expects of a tool, for those that stand in for rocprofiler-sdk.

#pragma once

#include <hip/hip_runtime_api.h>

#undef __noinline__

// The last header needs the types of those before it.
#include <hip/amd_detail/amd_hip_gl_interop.h>
#include <hip/hip_deprecated.h>

#include <cstdint>
#include <hip/amd_detail/hip_api_trace.hpp>

// Its presence tells that there is a tool.
extern "C" void* rocprofiler_configure(uint32_t, const char*, uint32_t, void*);
extern "C" int rocprofiler_set_api_table(const char* name, uint64_t version, uint64_t instance,
                                         void** tables, uint64_t count);
