target_sources(hipshot_core PRIVATE
  callback_threads.cpp
  error.cpp
  hsa.cpp
  log.cpp
  poller.cpp
  recycler.cpp
  rocm_library.cpp
  settings.cpp
)
