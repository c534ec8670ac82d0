target_sources(hipshot_core PRIVATE
  device.cpp
  discovery.cpp
  format_cache.cpp
  isa.cpp
  queue_pool.cpp
  quirks.cpp
  raw_memory.cpp
)
