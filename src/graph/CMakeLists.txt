target_sources(hipshot_core PRIVATE
  branches.cpp
  capture.cpp
  conditions.cpp
  dot.cpp
  exec.cpp
  graph.cpp
  held_code.cpp
  memory_plan.cpp
  order.cpp
  plan.cpp
  report.cpp
  schedule.cpp
  topology.cpp
  user_object.cpp
  waves.cpp
)
