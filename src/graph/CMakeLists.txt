target_sources(hipshot_core PRIVATE
  exec.cpp
  graph.cpp
  plan.cpp
  schedule.cpp
  topology.cpp
)
