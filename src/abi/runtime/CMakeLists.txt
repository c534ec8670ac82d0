target_sources(amdhip64 PRIVATE
  errors.cpp
  events.cpp
  half.cpp
  library.cpp
  streams.cpp
)
