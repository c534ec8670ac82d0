target_sources(hipshot_core PRIVATE
  error.cpp
  hsa.cpp
  log.cpp
  recycler.cpp
  settings.cpp
)
