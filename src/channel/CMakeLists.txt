target_sources(hipshot_core PRIVATE
  backlog.cpp
  callback_threads.cpp
  channel.cpp
  channel_pool.cpp
  condition.cpp
  cooperative.cpp
  event.cpp
  host_work.cpp
  launch.cpp
  launch_binding.cpp
  marker.cpp
  pump.cpp
)
