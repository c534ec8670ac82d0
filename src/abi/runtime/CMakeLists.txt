target_sources(amdhip64 PRIVATE
  attributes.cpp
  context.cpp
  devices.cpp
  errors.cpp
  events.cpp
  half.cpp
  library.cpp
  properties.cpp
  streams.cpp
)
