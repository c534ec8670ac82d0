target_sources(amdhip64 PRIVATE
  functions.cpp
  kernel_launch.cpp
  launch.cpp
  linking.cpp
  modules.cpp
  multi_device.cpp
)
