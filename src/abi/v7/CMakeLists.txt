target_sources(amdhip64 PRIVATE
  attributes.cpp
  code.cpp
  memory.cpp
)
