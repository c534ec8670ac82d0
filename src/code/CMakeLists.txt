target_sources(hipshot_core PRIVATE
  buffered_printf.cpp
  bytes.cpp
  code_object.cpp
  device_printf.cpp
  elf.cpp
  embedded_code.cpp
  hostcall.cpp
  image.cpp
  kernel.cpp
  managed_variable.cpp
  message_pack.cpp
  metadata.cpp
  module.cpp
  occupancy.cpp
  registry.cpp
  target.cpp
)

# Offload bundles are compressed with either.
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
find_path(HIPSHOT_LIBELF_INCLUDE_DIR gelf.h REQUIRED DOC "The headers of elfutils' libelf")
find_library(HIPSHOT_LIBELF elf REQUIRED)
# Its own package file asks for Boost, which the parser does not need.
find_path(HIPSHOT_MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED DOC "The headers of msgpack-cxx")

add_library(code_formats INTERFACE)
target_include_directories(code_formats SYSTEM INTERFACE
  ${HIPSHOT_LIBELF_INCLUDE_DIR} ${HIPSHOT_MSGPACK_INCLUDE_DIR})
target_link_libraries(code_formats INTERFACE ZLIB::ZLIB zstd::libzstd_shared ${HIPSHOT_LIBELF})
target_link_libraries(hipshot_core PRIVATE code_formats)
