target_sources(hipshot_core PRIVATE
  buffered_printf.cpp
  code_object.cpp
  device_printf.cpp
  elf.cpp
  hostcall.cpp
  image.cpp
  kernel.cpp
  managed_variable.cpp
  metadata.cpp
  module.cpp
  occupancy.cpp
  registry.cpp
  target.cpp
)

# Offload bundles are compressed with either.
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
target_link_libraries(hipshot_core PRIVATE amd_comgr ZLIB::ZLIB zstd::libzstd_shared)
