target_sources(amdhip64 PRIVATE
  allocation.cpp
  array_copies.cpp
  arrays.cpp
  copies.cpp
  fills.cpp
  hints.cpp
  peers.cpp
  pointers.cpp
  pools.cpp
  reset.cpp
  sharing.cpp
  stream_ordered.cpp
  submission.cpp
  transfers.cpp
  virtual_memory.cpp
  word_accesses.cpp
)
