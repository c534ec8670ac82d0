target_sources(hipshot_core PRIVATE
  device.cpp
  discovery.cpp
  fault.cpp
  format_cache.cpp
  isa.cpp
  loader.cpp
  properties.cpp
  queue_pool.cpp
  quirks.cpp
  raw_memory.cpp
  silicon.cpp
  suspects.cpp
  unit_mask.cpp
)
