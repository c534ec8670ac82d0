// The environment variables that steer stock and have no effect here. Those that ROCr, comgr or
// hiprtc read are not among them, since these libraries are the same under both runtimes.

#pragma once

#include <fmt/format.h>

#include <string_view>

#include "base/log.hpp"
#include "base/settings.hpp"

namespace hipshot {

struct IgnoredVariable {
  const char* name;
  std::string_view advice;  // what serves its purpose here, if anything does
};

// Left out are those that stock itself reads only for OpenCL or on Windows.
inline constexpr IgnoredVariable kIgnoredVariables[] = {
    {"AMD_CPU_AFFINITY"},
    {"AMD_DIRECT_DISPATCH"},
    {"AMD_GPU_FORCE_SINGLE_FP_DENORM"},
    {"AMD_LOG_LEVEL", "HIPSHOT_LOG chooses what is logged"},
    {"AMD_LOG_LEVEL_FILE", "the log goes to standard error"},
    {"AMD_LOG_LEVEL_SIZE"},
    {"AMD_LOG_MASK"},
    {"AMD_OPT_FLUSH"},
    {"AMD_SERIALIZE_COPY"},
    {"DEBUG_CLR_BATCH_CPU_SYNC_SIZE"},
    {"DEBUG_CLR_BLIT_KERNARG_OPT"},
    {"DEBUG_CLR_GRAPH_PACKET_CAPTURE"},
    {"DEBUG_CLR_KERNARG_HDP_FLUSH_WA"},
    {"DEBUG_CLR_LIMIT_BLIT_WG"},
    {"DEBUG_CLR_MAX_BATCH_SIZE"},
    {"DEBUG_CLR_SYSMEM_POOL"},
    {"DEBUG_CLR_USE_STDMUTEX_IN_AMD_MONITOR"},
    {"DEBUG_HIP_BLOCK_SYNC"},
    {"DEBUG_HIP_DYNAMIC_QUEUES"},
    {"DEBUG_HIP_FORCE_ASYNC_QUEUE"},
    {"DEBUG_HIP_FORCE_GRAPH_QUEUES"},
    {"DEBUG_HIP_GRAPH_BATCH_SIZE"},
    {"DEBUG_HIP_GRAPH_DOT_PRINT", "`hipshot explain --picture` draws graphs"},
    {"DEBUG_HIP_GRAPH_MIN_OVERLAP"},
    {"DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING"},
    {"DEBUG_HIP_KERNARG_COPY_OPT"},
    {"DEBUG_HIP_MEM_POOL_VMHEAP"},
    {"DISABLE_DEFERRED_ALLOC"},
    {"GPU_DUMP_BLIT_KERNELS"},
    {"GPU_DUMP_CODE_OBJECT"},
    {"GPU_ENABLE_COOP_GROUPS"},
    {"GPU_ENABLE_WAVE32_MODE"},
    {"GPU_ENABLE_WGP_MODE"},
    {"GPU_FLUSH_ON_EXECUTION"},
    {"GPU_FORCE_BLIT_COPY_SIZE"},
    {"GPU_FORCE_QUEUE_PROFILING"},
    {"GPU_IMAGE_BUFFER_WAR"},
    {"GPU_MAX_HEAP_SIZE"},
    {"GPU_MAX_WORKGROUP_SIZE"},
    {"GPU_NUM_MEM_DEPENDENCY"},
    {"GPU_PINNED_XFER_SIZE"},
    {"GPU_SINGLE_ALLOC_PERCENT"},
    {"GPU_STAGING_BUFFER_SIZE"},
    {"GPU_STREAMOPS_CP_WAIT"},
    {"GPU_XFER_BUFFER_SIZE"},
    {"HIP_ALWAYS_USE_NEW_COMGR_UNBUNDLING_ACTION"},
    {"HIP_ENABLE_DEFERRED_LOADING"},
    {"HIP_FORCE_SPIRV_CODEOBJECT"},
    {"HIP_HIDDEN_FREE_MEM"},
    {"HIP_HOST_COHERENT"},
    {"HIP_INITIAL_DM_SIZE"},
    {"HIP_MEM_POOL_SUPPORT"},
    {"HIP_MEM_POOL_USE_VM"},
    {"HIP_SKIP_ABORT_ON_GPU_ERROR"},
    {"HIP_USE_RUNTIME_UNBUNDLER"},
    {"HIP_VMEM_MANAGE_SUPPORT"},
    {"HSA_KERNARG_POOL_SIZE"},
    {"HSA_LOCAL_MEMORY_ENABLE"},
    {"ROC_ACTIVE_WAIT_TIMEOUT"},
    {"ROC_CPU_WAIT_FOR_SIGNAL"},
    {"ROC_ENABLE_LARGE_BAR"},
    {"ROC_GLOBAL_CU_MASK", "ROCr's HSA_CU_MASK masks every queue"},
    {"ROC_HMM_FLAGS"},
    {"ROC_P2P_SDMA_SIZE"},
    {"ROC_SIGNAL_POOL_SIZE"},
    {"ROC_SKIP_KERNEL_ARG_COPY"},
    {"ROC_SYSTEM_SCOPE_SIGNAL"},
    {"ROC_USE_FGS_KERNARG"},
};

// Writes a line to the log for each that is set. The library calls it once, when it starts.
inline void reportIgnoredVariables() {
  if (!logs(LogLevel::Mistakes)) return;
  for (const auto& [name, advice] : kIgnoredVariables) {
    if (setting(name).empty()) continue;
    report(fmt::format("ignoring {}, which only AMD's runtime reads{}{}", name,
                       advice.empty() ? "" : "; ", advice));
  }
}

}  // namespace hipshot
