target_sources(amdhip64 PRIVATE
  driver_objects.cpp
  objects.cpp
  references.cpp
)
