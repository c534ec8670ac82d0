target_sources(hipshot_core PRIVATE
  enqueue.cpp
  events.cpp
  multi_grid.cpp
  stream.cpp
)
