target_sources(hipshot_core PRIVATE
  publisher.cpp
  resident_program.cpp
)

hipshot_device_bundle(hipshot_core publisher_kernel.hip publisher.cpp publisherKernel
                      publisher_script.hpp)
