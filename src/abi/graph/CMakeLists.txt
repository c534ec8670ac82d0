target_sources(amdhip64 PRIVATE
  capture.cpp
  conditional_nodes.cpp
  control_nodes.cpp
  execs.cpp
  generic_nodes.cpp
  graphs.cpp
  kernel_nodes.cpp
  memory_nodes.cpp
  nodes.cpp
  transfer_nodes.cpp
  user_objects.cpp
)
