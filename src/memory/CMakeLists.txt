target_sources(hipshot_core PRIVATE
  allocations.cpp
)
