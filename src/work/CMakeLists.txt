target_sources(hipshot_core PRIVATE
  lowering.cpp
  operation.cpp
  work.cpp
)

hipshot_device_bundle(hipshot_core blit_kernels.hip lowering.cpp blitKernels blit_arguments.hpp)
