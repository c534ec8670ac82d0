target_sources(hipshot_core PRIVATE
  graph_heap.cpp
  memory_pool.cpp
  ranges.cpp
)
