target_sources(hipshot_core PRIVATE
  allocations.cpp
  allocator.cpp
  array.cpp
  external.cpp
  hints.cpp
  image.cpp
  ipc.cpp
  mappings.cpp
  peers.cpp
  pinned_pages.cpp
  svm.cpp
  virtual_memory.cpp
)
