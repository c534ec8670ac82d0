target_sources(hipshot_core PRIVATE
  buffered_printf.cpp
  bundle.cpp
  bytes.cpp
  code_object.cpp
  comgr.cpp
  decompressor.cpp
  device_heap.cpp
  device_printf.cpp
  elf.cpp
  embedded_code.cpp
  hostcall.cpp
  hostcall_buffer.cpp
  kernel.cpp
  kpack_archive.cpp
  kpack_search.cpp
  managed_variable.cpp
  mapped_file.cpp
  message_pack.cpp
  metadata.cpp
  module.cpp
  object_file.cpp
  occupancy.cpp
  registry.cpp
  symbol_names.cpp
  target.cpp
  wrapped_code.cpp
)

# Offload bundles are compressed with either.
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
find_path(HIPSHOT_LIBELF_INCLUDE_DIR gelf.h REQUIRED DOC "The headers of elfutils' libelf")
find_library(HIPSHOT_LIBELF elf REQUIRED)
# Its own package file asks for Boost, which the parser does not need.
find_path(HIPSHOT_MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED DOC "The headers of msgpack-cxx")

add_library(code_formats INTERFACE)
# comgr is opened at run time, so only its header is taken.
target_include_directories(code_formats SYSTEM INTERFACE
  ${HIPSHOT_LIBELF_INCLUDE_DIR} ${HIPSHOT_MSGPACK_INCLUDE_DIR}
  $<TARGET_PROPERTY:amd_comgr,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(code_formats INTERFACE ZLIB::ZLIB zstd::libzstd_shared ${HIPSHOT_LIBELF})
target_link_libraries(hipshot_core PRIVATE code_formats)
