target_sources(hipshot_core PRIVATE
  backlog.cpp
  callback_threads.cpp
  channel.cpp
  channel_pool.cpp
  condition.cpp
  cooperative.cpp
  event.cpp
  graph_heap.cpp
  host_work.cpp
  launch.cpp
  launch_binding.cpp
  lowering.cpp
  marker.cpp
  memory_pool.cpp
  operation.cpp
  publisher.cpp
  pump.cpp
  resident_program.cpp
  shared_event.cpp
  stream.cpp
  work.cpp
)

hipshot_device_bundle(hipshot_core blit_kernels.hip lowering.cpp HIPSHOT_BLIT_BUNDLE
                      blit_arguments.hpp)
hipshot_device_bundle(hipshot_core publisher_kernel.hip publisher.cpp HIPSHOT_PUBLISHER_BUNDLE
                      publisher_script.hpp)
