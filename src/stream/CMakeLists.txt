target_sources(hipshot_core PRIVATE
  shared_event.cpp
  stream.cpp
)
