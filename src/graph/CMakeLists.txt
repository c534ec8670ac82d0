target_sources(hipshot_core PRIVATE
  exec/branches.cpp
  exec/conditions.cpp
  exec/exec.cpp
  exec/held_code.cpp
  exec/memory_plan.cpp
  exec/plan.cpp
  exec/report.cpp
  schedule/order.cpp
  schedule/schedule.cpp
  schedule/topology.cpp
  schedule/waves.cpp
  store/capture.cpp
  store/dot.cpp
  store/graph.cpp
  store/memory_nodes.cpp
  store/user_object.cpp
)
