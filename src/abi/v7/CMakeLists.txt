target_sources(amdhip64 PRIVATE
  devices.cpp
  graph_ids.cpp
  kernels.cpp
  launches.cpp
  libraries.cpp
  locations.cpp
  lookup.cpp
  memory.cpp
  streams.cpp
)
