target_sources(hipshot_core PRIVATE
  choice.cpp
  device_publication.cpp
  device_publisher.cpp
  pm4_batch.cpp
  pm4_publication.cpp
  tuning.cpp
)
set_source_files_properties(tuning.cpp TARGET_DIRECTORY hipshot_core PROPERTIES
  COMPILE_DEFINITIONS HIPSHOT_VERSION="${PROJECT_VERSION}")

hipshot_device_bundle(hipshot_core publisher_kernel.hip device_publisher.cpp publisherKernel
                      publisher_script.hpp)
