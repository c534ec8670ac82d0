target_sources(hipshot_core PRIVATE
  activity.cpp
  cause.cpp
  file.cpp
  names.cpp
  roctracer.cpp
)
