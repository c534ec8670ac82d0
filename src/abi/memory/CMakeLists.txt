target_sources(amdhip64 PRIVATE
  allocation.cpp
  array_copies.cpp
  arrays.cpp
  copies.cpp
  fills.cpp
  peers.cpp
  pointers.cpp
  reset.cpp
  stream_ordered.cpp
  submission.cpp
  transfers.cpp
  word_accesses.cpp
)
