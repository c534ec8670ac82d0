target_sources(hipshot_core PRIVATE
  batch.cpp
  kernarg_slabs.cpp
  packet_text.cpp
)
