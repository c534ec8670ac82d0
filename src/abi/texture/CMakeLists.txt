target_sources(amdhip64 PRIVATE
  driver_objects.cpp
  mipmaps.cpp
  objects.cpp
  references.cpp
)
