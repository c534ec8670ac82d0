target_sources(hipshot_core PRIVATE
  allocations.cpp
  allocator.cpp
  array.cpp
  peers.cpp
  virtual_memory.cpp
)
